"""`control`: measurement reports in, checked quotas out."""

import json
import os
import queue
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from bandwise.core.errors import InputError
from bandwise.deploy.controller import Controller
from bandwise.deploy.measurements import MOST_LINE_BYTES

Report = Mapping[str, Any] | str | bytes | None
_MOST_TIMEOUT_S = 86_400


def control(
    folder: str | Path,
    reports: Iterable[Report] | None = None,
    output: IO[str] | None = None,
    *,
    timeout_s: float | None = None,
    replay: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    time_unit: str | None = None,
    **options: Any,
) -> Counter[str]:
    """Answer each report with one line of JSON on `output` (stdout), and count who decided how often.

    The reports are `reports`, the rows of the log `replay`, or else the lines of stdin, where a silence of
    `timeout_s` counts as a missing report. `options` are those of `bandwise.Controller`.
    """
    if replay is None and (columns or time_unit):
        raise InputError("--column and --time-unit describe a log. Give it with --replay.")
    if timeout_s is not None and not 0 < timeout_s <= _MOST_TIMEOUT_S:
        raise InputError(f"--timeout is {timeout_s:g}. Give seconds, above 0 and up to {_MOST_TIMEOUT_S}.")
    controller, output = Controller(folder, **options), output or sys.stdout
    if replay is not None:
        from bandwise.deploy.recorded import recorded_reports

        default_slice = None if options.get("users") else controller.slices[0]
        reports = recorded_reports(Path(replay), controller.step_s, columns or {}, time_unit, default_slice)
    elif reports is None and timeout_s:
        # A reader of its own, since Python cannot exit while a thread waits on sys.stdin's.
        reports = _or_missing(_lines(os.fdopen(os.dup(sys.stdin.fileno()), "rb")), timeout_s)
    elif reports is None:
        reports = _lines(sys.stdin.buffer)
    sources: Counter[str] = Counter()
    for report in reports:
        decision = controller.decide(report)
        output.write(json.dumps(decision.message) + "\n")
        output.flush()
        sources[decision.source] += 1
    return sources


def _lines(stream: IO[bytes]) -> Iterator[bytes]:
    """Each line, or as much of a line as shows that it is too long."""
    while line := stream.readline(MOST_LINE_BYTES + 1):
        rest = line
        while len(rest) > MOST_LINE_BYTES and not rest.endswith(b"\n"):
            rest = stream.readline(MOST_LINE_BYTES + 1)
        yield line


def _or_missing(lines: Iterator[bytes], timeout_s: float) -> Iterator[bytes | None]:
    """The same lines, and None after each silence of `timeout_s`."""
    waiting: queue.Queue[bytes] = queue.Queue(1)

    def pass_on() -> None:
        try:
            for line in lines:
                waiting.put(line)
        finally:
            waiting.put(b"")

    threading.Thread(target=pass_on, daemon=True).start()
    while True:
        try:
            line = waiting.get(timeout=timeout_s)
        except queue.Empty:
            yield None
            continue
        if not line:
            return
        yield line
