"""`bandwise scenarios`."""

import json
import tomllib
from typing import Annotated

from typer import Argument, Option

import bandwise
from bandwise.cli import options


def scenarios(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Print this one as commented TOML.")] = None,
    schema: Annotated[bool, Option("--schema", help="Print the JSON Schema of its problem, for editors.")] = False,
    as_json: options.Json = False,
) -> None:
    """List the built-in scenarios, or print one to edit."""
    if schema:
        from bandwise.problems.loading import json_schema

        print(json.dumps(json_schema(tomllib.loads(bandwise.scenarios(name or "slicing"))["problem"]), indent=1))
    elif name:
        text = bandwise.scenarios(name)
        print(json.dumps(tomllib.loads(text)) if as_json else text.rstrip())
    elif as_json:
        print(json.dumps({"scenarios": bandwise.scenarios()}))
    else:
        for each, summary in bandwise.scenarios().items():
            print(f"{each:15} {summary}")
