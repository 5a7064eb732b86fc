"""`control`: measurement reports in, checked quotas out."""

import contextlib
import itertools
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
from bandwise.deploy.folder import read_description
from bandwise.deploy.measurements import EVERYONE_ELSE, MOST_LINE_BYTES, BadReport, log
from bandwise.problems.slicing.stacks import SRSRAN_NAMES, STACKS

Report = Mapping[str, Any] | str | bytes | BadReport | None
_MOST_TIMEOUT_S = 86_400
_TABLE_OPTIONS = "--column, --time-unit, --time-format, --sheet and --slice-id"


def control(
    folder: str | Path,
    reports: Iterable[Report] | None = None,
    output: IO[str] | None = None,
    *,
    timeout_s: float | None = None,
    replay: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    time_unit: str | None = None,
    time_format: str | None = None,
    sheet: str | None = None,
    slice_ids: Mapping[str, str] | None = None,
    connect: str | None = None,
    apply: bool = False,
    steps: int | None = None,
    **options: Any,
) -> Counter[str]:
    """Answer each report with one line of JSON on `output` (stdout), and count who decided how often.

    The reports are `reports`, the log `replay`, the metrics of the srsRAN gNB at `connect`, or else the lines of stdin.
    A silence of `timeout_s` counts as a missing report. The gNB gets quotas only with `apply`. It stops after `steps`
    reports, if that is given. `options` are those of `bandwise.Controller`.
    """
    of_a_table = columns or time_unit or time_format or sheet or slice_ids
    if replay is None and of_a_table:
        raise InputError(f"{_TABLE_OPTIONS} describe a log. Give it with --replay.")
    if connect is not None and options.get("format") in ("ccc", "rc"):
        raise InputError("--connect speaks the gNB's own commands, and prints them plainly. Leave --format out.")
    if timeout_s is not None and not 0 < timeout_s <= _MOST_TIMEOUT_S:
        raise InputError(f"--timeout is {timeout_s:g}. Give seconds, above 0 and up to {_MOST_TIMEOUT_S}.")
    if (apply and connect is None) or (connect is not None and (replay or reports is not None)):
        raise InputError(
            "--apply needs --connect, and --connect takes no other reports. See `bandwise control --help`."
        )
    if steps is not None and steps < 1:
        raise InputError(f"--steps is {steps}. Give a number of reports, 1 or more.")
    output = output or sys.stdout
    if connect is not None:
        from bandwise.deploy.ocudu.live import steer

        with contextlib.closing(steer(for_the_socket(folder, options, True), connect, apply, timeout_s)) as lines:
            return _written(((each["source"], each) for each in lines), output, steps)
    if replay is not None:
        from bandwise.deploy.ocudu.frames import is_recording, recorded_frames
        from bandwise.deploy.recorded import Log, recorded_reports

        if Path(replay).is_file() and is_recording(Path(replay)):
            if of_a_table:
                raise InputError(f"{replay} holds the gNB's own messages, not a table. Leave out {_TABLE_OPTIONS}.")
            controller = for_the_socket(folder, options, False)
            reports = recorded_frames(Path(replay), controller.reader)
        else:
            controller, source = (
                Controller(folder, **options),
                Log(Path(replay), columns or {}, time_unit, time_format, sheet, slice_ids or {}),
            )
            unit_s, mapped = controller.reader.stack.delay_unit_s, bool(options.get("users"))
            reports = recorded_reports(source, controller.step_s, unit_s, controller.slices, mapped)
        controller.checks_effects = False
    else:
        controller = Controller(folder, **options)
        reports = _from_stdin(timeout_s) if reports is None else reports
    return _written(((each.source, each.message) for each in map(controller.decide, reports)), output, steps)


def for_the_socket(folder: str | Path, options: Mapping[str, Any], live: bool) -> Controller:
    """A controller that reads srsRAN's JSON metrics, whose PRBs are estimates and not rounded."""
    from bandwise.deploy.ocudu.live import USUAL_MOVE

    if options.get("target") not in (None, *SRSRAN_NAMES):
        raise InputError("Only srsRAN and OCUDU send these metrics. Leave --target out.")
    own: dict[str, Any] = {**options, "target": "srsran"} | ({"format": "plain"} if live else {})
    controller = Controller(folder, **own)
    if not options.get("users"):
        if live and len(controller.slices) > 1:
            example = f"--user 0={controller.slices[1]} --user '*={controller.slices[0]}'"
            raise InputError(f"The gNB's metrics name no slices. Give each UE's, by its index or RNTI: {example}")
        log.warning('All traffic counts as "%s". --user changes that.', controller.slices[0])
        own["users"] = {EVERYONE_ELSE: controller.slices[0]}
        controller = Controller(folder, **own)
    settings = read_description(Path(folder))["settings"]
    if settings["reports"] != "websocket" or settings["quotas"]["rule"] != "target":
        log.warning(
            "This policy was not trained on srsRAN's rule and metrics. `bandwise run slicing-srsran` does that."
        )
    if controller.max_move == 100 and not options.get("max_move"):
        controller.max_move = USUAL_MOVE
    controller.reader.stack = STACKS["generic"]._replace(over_the_period=True)
    return controller


def _written(answers: Iterable[tuple[str, Any]], output: IO[str], most: int | None) -> Counter[str]:
    sources: Counter[str] = Counter()
    for source, message in itertools.islice(answers, most):
        output.write(json.dumps(message) + "\n")
        output.flush()
        sources[source] += 1
    return sources


def _from_stdin(timeout_s: float | None) -> Iterator[bytes | None]:
    if not timeout_s:
        return _lines(sys.stdin.buffer)
    # A reader of its own, since Python cannot exit while a thread waits on sys.stdin's.
    return _or_missing(_lines(os.fdopen(os.dup(sys.stdin.fileno()), "rb")), timeout_s)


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
