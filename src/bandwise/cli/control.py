"""`bandwise control`."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bandwise
from bandwise.cli.options import INTERRUPTED, Pairs, Plmn, Snssai, by_key
from bandwise.deploy.ratios import SRSRAN_CELL, TEST_PLMN
from bandwise.deploy.targets import HOLD_REPORTS


def control(
    folder: Annotated[Path, Argument(metavar="DIR", help="What `bandwise export` wrote.")],
    connect: Annotated[str | None, Option(metavar="ws://HOST:PORT", help="Watch an srsRAN or OCUDU gNB.")] = None,
    apply: Annotated[bool, Option("--apply", help="Send it the quotas too.")] = False,
    max_move: Annotated[int | None, Option(metavar="POINTS", help="The most that a minimum moves in a step.")] = None,
    steps: Annotated[int | None, Option(metavar="REPORTS", help="Stop after so many.")] = None,
    format: Annotated[
        str, Option(metavar="rrm|ccc|rc|plain", help="RRMPolicyRatio, E2SM-CCC, E2SM-RC, or ratios with reasons.")
    ] = "rrm",
    target: Annotated[
        str | None,
        Option(metavar="generic|srsran|ocudu|oai", help="The stack that reports. By default, the one trained for."),
    ] = None,
    user: Annotated[
        Pairs, Option(metavar="ID=SLICE", help="A UE's slice. 0-9 is a range, and * all others. Repeatable.")
    ] = None,
    plmn: Plmn = TEST_PLMN,
    cell: Annotated[str, Option(metavar="HEX", help="The NR cell identity, for ccc.")] = SRSRAN_CELL,
    snssai: Snssai = None,
    hold: Annotated[int, Option(metavar="REPORTS", help="Bad reports in a row before falling back.")] = HOLD_REPORTS,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="Answer such a silence as a bad report.")] = None,
    replay: Annotated[Path | None, Option(metavar="FILE", help="Read a recorded log, not stdin.")] = None,
    column: Annotated[
        Pairs, Option(metavar="NAME=COLUMN", help="The log's time, user, slice or a measurement. Repeatable.")
    ] = None,
    time_unit: Annotated[str | None, Option(metavar="UNIT", help="Of the log's numeric times, such as ms.")] = None,
    time_format: Annotated[str | None, Option(metavar="FORMAT", help="Of its dates, such as %d/%m/%Y %H:%M.")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The log's sheet in a workbook.")] = None,
    slice_id: Annotated[Pairs, Option(metavar="ID=SLICE", help="What the log calls a slice. Repeatable.")] = None,
) -> None:
    """Answer measurement reports, from stdin or a gNB's socket, with checked slice quotas."""
    # However it is stopped, it must leave the fallback quotas.
    for name in ("SIGINT", "SIGTERM", "SIGHUP") if apply else ():
        if hasattr(signal, name) and not (name == "SIGHUP" and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        sources = bandwise.control(
            folder,
            timeout_s=timeout,
            replay=replay,
            columns=by_key("--column", column),
            time_unit=time_unit,
            time_format=time_format,
            sheet=sheet,
            slice_ids=by_key("--slice-id", slice_id),
            connect=connect,
            apply=apply,
            steps=steps,
            max_move=max_move,
            format=format,
            target=target,
            hold=hold,
            users=by_key("--user", user),
            plmn=plmn,
            cell=cell,
            snssai=by_key("--snssai", snssai),
        )
    except BrokenPipeError:
        # The reader has gone. Python would fail again as it flushed stdout on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return
    except KeyboardInterrupt:
        os._exit(INTERRUPTED)  # the usual way to stop: every answer is flushed, and there is nothing to resume
    if replay:
        counts = ", ".join(f"{source} {count:,}" for source, count in sources.most_common())
        print(f"{sources.total():,} steps were decided by: {counts}.", file=sys.stderr)
