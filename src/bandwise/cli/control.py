"""`bandwise control`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bandwise
from bandwise.core.errors import InputError
from bandwise.deploy.ratios import SRSRAN_CELL, TEST_PLMN
from bandwise.deploy.targets import HOLD_REPORTS

Pairs = list[str] | None
_INTERRUPTED = 130


def control(
    folder: Annotated[Path, Argument(metavar="DIR", help="What `bandwise export` wrote.")],
    format: Annotated[
        str, Option(metavar="rrm|ccc|rc|plain", help="RRMPolicyRatio, E2SM-CCC, E2SM-RC, or ratios with reasons.")
    ] = "rrm",
    target: Annotated[str | None, Option(metavar="generic|srsran", help="By default, the one trained for.")] = None,
    user: Annotated[Pairs, Option(metavar="ID=SLICE", help="A UE's slice; ID * is all others. Repeatable.")] = None,
    plmn: Annotated[str, Option(metavar="MCCMNC", help="The operator's code.")] = TEST_PLMN,
    cell: Annotated[str, Option(metavar="HEX", help="The NR cell identity, for ccc.")] = SRSRAN_CELL,
    snssai: Annotated[Pairs, Option(metavar="SLICE=SST[:SD]", help="A slice's identity. Repeatable.")] = None,
    hold: Annotated[int, Option(metavar="REPORTS", help="Bad reports in a row before falling back.")] = HOLD_REPORTS,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="Answer such a silence as a bad report.")] = None,
    replay: Annotated[Path | None, Option(metavar="FILE", help="Read a recorded log, not stdin.")] = None,
    column: Annotated[
        Pairs, Option(metavar="NAME=COLUMN", help="The log's time, user, slice or a measurement. Repeatable.")
    ] = None,
    time_unit: Annotated[str | None, Option(metavar="UNIT", help="Of the log's numeric times, such as ms.")] = None,
) -> None:
    """Read measurement reports on stdin, and answer each with checked slice quotas."""
    try:
        sources = bandwise.control(
            folder,
            timeout_s=timeout,
            replay=replay,
            columns=_by_key("--column", column),
            time_unit=time_unit,
            format=format,
            target=target,
            hold=hold,
            users=_by_key("--user", user),
            plmn=plmn,
            cell=cell,
            snssai=_by_key("--snssai", snssai),
        )
    except BrokenPipeError:
        # The reader has gone. Python would fail again as it flushed stdout on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return
    except KeyboardInterrupt:
        os._exit(_INTERRUPTED)  # the usual way to stop: every answer is flushed, and there is nothing to resume
    if replay:
        counts = ", ".join(f"{source} {count:,}" for source, count in sources.most_common())
        print(f"{sources.total():,} steps were decided by: {counts}.", file=sys.stderr)


def _by_key(option: str, pairs: Pairs) -> dict[str, str]:
    found = {}
    for pair in pairs or ():
        key, _, value = (part.strip() for part in pair.partition("="))
        if not (key and value) or key in found:
            raise InputError(f'{option} "{pair}" is not KEY=VALUE with a new key. See `bandwise control --help`.')
        found[key] = value
    return found
