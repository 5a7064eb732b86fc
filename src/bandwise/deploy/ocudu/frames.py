"""From the frames of JSON metrics that the gNB pushes to reports by UE."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bandwise.core.errors import InputError
from bandwise.deploy.measurements import PRBS_USED, RLC_DELAY, THROUGHPUT, WAITING, BadReport, Reader, number
from bandwise.problems.slicing.stacks import KBIT, MAC_KEYS, RLC_KEYS, read_json

Report = Mapping[str, Any] | BadReport
_MOST = dict(zip((*MAC_KEYS, *RLC_KEYS), (1e12, 31, 8, 1e9, 1e9, 1e12, 1e18), strict=True))
_MOST_ID, _MOST_SLOTS = 65_535, 1e9
_FAR_OFF, _FEW_PRBS = 0.3, 3


def frame_of(text: str | bytes) -> dict[str, Any] | None:
    """None unless it is a JSON object."""
    try:
        frame = json.loads(text)
    except ValueError, RecursionError:
        return None
    return frame if isinstance(frame, dict) else None


class Metrics:
    """The scheduler's frame ends each period. RLC frames, if there are any, count toward the next."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._time_s = reader, 0.0
        self._rlc: dict[float, Any] = {}
        self.pci: object = None
        """The cell's, once it is known."""

    def take(self, frame: Mapping[str, Any]) -> Report | None:
        """A report, if the frame ends a period. Raises `InputError` for a gNB with several cells."""
        try:
            if "rlc_metrics" in frame:
                self._add_rlc(frame["rlc_metrics"])
        except BadReport, LookupError, TypeError, AttributeError:
            self._reader.warn_once("An RLC frame could not be read, and was left out.")
        try:
            return self._report(frame["cells"]) if "cells" in frame else None
        except BadReport as bad:
            return bad
        except InputError:
            raise
        except LookupError, TypeError, AttributeError, ValueError, OverflowError:
            return BadReport("the frame's cells are not as srsRAN writes them")

    def _add_rlc(self, bearer: Mapping[str, Any]) -> None:
        ue = number(bearer, "ue_id", "a bearer", _MOST_ID) // 1
        counts = np.array([number(bearer["tx"], key, "a bearer", _MOST[key]) for key in RLC_KEYS])
        self._rlc[ue] = self._rlc.get(ue, 0) + counts

    def _report(self, cells: list[Any]) -> Mapping[str, Any]:
        (rlc, self._rlc), carrier = (self._rlc, {}), self._reader.carrier
        totals, ues = cells[0].get("cell_metrics", {}), cells[0].get("ue_list") or []
        pci = totals.get("pci", self.pci)
        if len(cells) > 1 or self.pci not in (None, pci):
            raise InputError(
                "This gNB has several cells. It would apply a quota to the first twice and to the others never. "
                "Run one cell in each DU."
            )
        self.pci = pci
        rows, names = np.zeros((len(ues), len(_MOST))), []
        for row, ue in zip(rows, ues, strict=True):
            names.append(self._name(ue))
            row[: len(MAC_KEYS)] = [_or_zero(ue, key, f"UE {names[-1]}", _MOST[key]) for key in MAC_KEYS]
            row[len(MAC_KEYS) :] = rlc.get(ue.get("ue"), 0)
        loads = read_json(rows, carrier)
        self._compare(float(loads[:, 1].sum()), totals.get("pdsch_prbs_used_per_tdd_slot_idx"))
        # Timestamps are the wall clock's, which need not keep radio time. The histogram counts the period's slots.
        slots = sum(totals.get("latency_histogram", ()))
        self._time_s += slots * carrier.slot_s if 0 < slots < _MOST_SLOTS else carrier.step_s
        users = {
            name: {
                THROUGHPUT: rate_bps / KBIT,
                PRBS_USED: prbs,
                RLC_DELAY: delay_s / self._reader.stack.delay_unit_s,
                WAITING: _or_zero(ue, "dl_bs", f"UE {name}", math.inf),
            }
            for name, ue, (rate_bps, prbs, delay_s) in zip(names, ues, loads.tolist(), strict=True)
        }
        return {"time": round(self._time_s, 6), "users": users}

    def _name(self, ue: Mapping[str, Any]) -> str:
        """Its index, unless the map knows its RNTI or it has no index."""
        by_rnti = self._reader.knows(str(ue.get("rnti"))) or "ue" not in ue
        return str(int(number(ue, "rnti" if by_rnti else "ue", "a UE", _MOST_ID)))

    def _compare(self, prbs: float, by_slot: list[int] | None) -> None:
        if by_slot and abs((counted := sum(by_slot) / len(by_slot)) - prbs) > _FAR_OFF * counted + _FEW_PRBS:
            self._reader.warn_once(
                "The cell's own count of PRBs is far from the estimate. Check that it has the 256QAM table, and the "
                "width and pattern that the policy was trained for."
            )


def _or_zero(ue: Mapping[str, Any], key: str, owner: str, most: float) -> float:
    return 0.0 if ue.get(key) is None else number(ue, key, owner, most)


def is_recording(path: Path) -> bool:
    """Whether a file is lines of frames, bare or as the `text` of records of a connection."""
    with path.open("rb") as file:
        return bool({"text", "cmd", "du", "cells", "rlc_metrics"} & {*(frame_of(file.readline(1 << 24)) or ())})


def recorded_frames(path: Path, reader: Reader) -> Iterator[Report]:
    """The reports in such a file."""
    metrics = Metrics(reader)
    with path.open("rb") as file:
        for record in filter(None, map(frame_of, file)):
            frame = frame_of(record["text"]) if isinstance(record.get("text"), str) else record
            if report := metrics.take(frame or {}):
                yield report
