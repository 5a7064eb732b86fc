"""The `bandwise` program: its commands, and how each kind of failure ends."""

import atexit
import codecs
import gc
import io
import os
import sys

import typer

from bandwise.cli.compare import compare
from bandwise.cli.control import control
from bandwise.cli.export import export
from bandwise.cli.fleet import fleet
from bandwise.cli.gnb import gnb
from bandwise.cli.options import INTERRUPTED
from bandwise.cli.plan import plan
from bandwise.cli.report import report
from bandwise.cli.reproduce import reproduce
from bandwise.cli.run import run
from bandwise.cli.scenarios import scenarios
from bandwise.cli.sweep import sweep
from bandwise.cli.tables import tables
from bandwise.cli.trace import trace
from bandwise.core.errors import InputError
from bandwise.core.tuning import tune_process

app = typer.Typer(
    help="Learn how to divide radio spectrum, and prove whether the result beats a simple rule.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    run,
    compare,
    plan,
    fleet,
    sweep,
    reproduce,
    report,
    tables,
    trace,
    export,
    control,
    gnb,
    scenarios,
):
    app.command()(command)

_RESUME = "Finished work is kept, and the same command resumes it."


def main() -> None:
    """Run a command. Bad input exits 2, and trouble with the disk 1, each with a message and no traceback."""
    tune_process()
    atexit.register(gc.freeze)  # or all that was imported is swept on the way out
    codecs.register_error("bandwise", _spelled_out)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="bandwise")
    try:
        app()
    except InputError as error:
        _stop(2, str(error))
    except OSError as error:
        _stop(1, f"{error}. {_RESUME}")
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            _stop(INTERRUPTED, f"Interrupted. {_RESUME}")
        raise


def _spelled_out(error: UnicodeError) -> tuple[str | bytes, int]:
    """What to print for a character that the output's encoding lacks."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    if character == "\N{MICRO SIGN}":
        return "u", error.start + 1
    if "\N{LOWER ONE EIGHTH BLOCK}" <= character <= "\N{FULL BLOCK}":  # the bars of a trace's plot
        return "#", error.start + 1
    # Python holds a byte of a file's name that it could not decode as one of these, and the byte can be pasted.
    if "\udc80" <= character <= "\udcff":
        return character.encode("ascii", "surrogateescape"), error.start + 1
    # These are TOML's escapes, so that a printed name can be pasted into a scenario.
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}", error.start + 1


def _stop(code: int, message: str) -> None:
    print(message, file=sys.stderr, flush=True)
    if code == INTERRUPTED:
        os._exit(code)  # other threads may be deep in compiled code, which a normal exit would crash
    sys.exit(code)
