"""Writes the manual's pages that follow from the source: `python docs/generate.py`."""

import annotationlib
import functools
import inspect
import re
import typing
from pathlib import Path

import bandwise
import bandwise.envs
from bandwise.core.settings import Settings
from bandwise.problems.catalog import find_problem

DOCS = Path(__file__).parent
PROBLEMS = {"slicing": "Slicing", "urllc": "URLLC", "sharing": "Sharing"}
# The pages that may define the keys of a table, by a part of its class's full name. The first to name a key does.
HOMES = {
    "traffic.profiles": ("clock", "traces"),
    "traffic.own": ("python",),
    "traffic.models": ("slicing",),
    "traffic": ("traces", "clock"),
    "phy": ("network", "sharing", "traces"),
    "radios.Uplink": ("factory",),
    "radios.PaperCell": ("slicing",),
    "radios": ("network", "factory", "slicing"),
    "hot_spots": ("network",),
    "slicing": ("slicing", "sell-a-slice", "factory", "network", "scenarios", "python"),
    "urllc": ("urllc", "scenarios", "traces", "clock"),
    "sharing": ("sharing", "scenarios"),
    "contract": ("planning", "scenarios"),
}


def anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def definition(key: str, pages: tuple[str, ...]) -> str:
    """The section with a table row about a key or, failing that, with a sentence or an example."""
    word = rf"`[^`\n]*(?<![\w-]){key}(?![\w-])[^`\n]*`"
    for pattern in (rf"^\|[^|\n]*{word}", rf"{word}|\b{key} = |\"{key}\": "):
        for page in pages:
            for heading, text in re.findall(r"^#+ (.*)\n((?:(?!^#+ ).*\n)*)", (DOCS / f"{page}.md").read_text(), re.M):
                if re.search(pattern, text, re.M):
                    return f"{page}.md#{anchor(heading)}"
    raise LookupError(f"{key} is defined in none of {pages}.")


def inner_tables(annotation: object) -> list[type[Settings]]:
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        return [annotation]
    return [
        table for each in typing.get_args(getattr(annotation, "__value__", annotation)) for table in inner_tables(each)
    ]


def key_rows(table: type[Settings], name: str, seen: set[type]) -> list[str]:
    seen.add(table)
    table.model_rebuild()
    pages = next(pages for part, pages in HOMES.items() if part in f"{table.__module__}.{table.__name__}")
    links, rows = [], []
    for field in table.model_fields.values():
        named = ".NAME" * (typing.get_origin(field.annotation) is dict)
        if inner := inner_tables(field.annotation):
            for each in (each for each in inner if each not in seen):
                rows += key_rows(each, f"{name}.{field.alias}{named}".lstrip("."), seen)
        elif field.alias not in ("model", "problem"):
            links.append(f"[{field.alias}]({definition(str(field.alias), pages)})")
    model = table.model_fields.get("model")
    kind = f", `{typing.get_args(model.annotation)[0]}`" if model else ""
    return [f"| {f'`{name}`' if name else 'At the top'}{kind} | {', '.join(links)} |"] * bool(links) + rows


def keys() -> str:
    text = "# Index of keys\n\nEach key leads to its definition. A shared table is listed where it first occurs.\n"
    seen: set[type] = set()
    for name, title in PROBLEMS.items():
        rows = key_rows(find_problem(name).scenario_type, "", seen)
        text += "\n".join([f"\n## {title}\n", "| Table | Keys |", "|---|---|", *rows, ""])
    return text


def metrics() -> str:
    text = (
        "# Metrics\n\nMost are given overall and for each part, as in `loss.embb`: a slice, an operator, or URLLC's "
        "`short` and `long` packets.\nFiles hold base units, and shares from 0 to 1.\n"
    )
    for name, title in PROBLEMS.items():
        rows = (f"| `{key}` | {each.label} | {each.meaning} |" for key, each in find_problem(name).metrics.items())
        text += "\n".join([f"\n## {title}\n", "| Metric | In reports | Meaning |", "|---|---|---|", *rows, ""])
    return text


def signature(function: typing.Any) -> str:
    found = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    bare = [each.replace(annotation=each.empty) for each in found.parameters.values() if each.name != "self"]
    return str(found.replace(parameters=bare, return_annotation=found.empty))


def api() -> str:
    text = (
        "# Python API\n\nThis page is made from the docstrings. [Python and your own code](python.md) has examples.\n"
    )
    for module in (bandwise, bandwise.envs):
        text += f"\n## `{module.__name__}`\n"
        for name in sorted(module.__all__, key=lambda name: (name[0].isupper(), name)):
            thing = getattr(module, name)
            made_by_users = not inspect.isclass(thing) or module is not bandwise or name == "Controller"
            text += f"\n### {name}\n\n" + (f"`{name}{signature(thing)}`\n\n" if made_by_users else "")
            text += f"{inspect.cleandoc(thing.__doc__)}\n"
            members = vars(thing).items() if inspect.isclass(thing) and name != "Ue" else ()
            lines = [
                f"- `{key}{signature(each) if inspect.isfunction(each) else ''}`: {each.__doc__.splitlines()[0]}\n"
                for key, each in members
                if not key.startswith("_")
                and (inspect.isfunction(each) or isinstance(each, property | functools.cached_property))
                and each.__doc__
            ]
            text += "\n" * bool(lines) + "".join(lines)
    return text


PAGES = {"keys.md": keys, "metrics.md": metrics, "api.md": api}

if __name__ == "__main__":
    for file, make in PAGES.items():
        (DOCS / file).write_text(make())
