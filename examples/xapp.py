"""The part of a Python xApp that decides: KPM indications by UE in, E2SM-CCC control messages out.

    bandwise run slicing-oran --out run && bandwise export run --out export
    PYTHONPATH=export/runtime.zip python examples/xapp.py export

It needs only NumPy and onnxruntime. The indications here are made up, and messages are printed. In a real xApp, your
RIC's library calls `on_indication` and supplies `send`. That has not been tried on a live RIC or gNB.
"""

import json
import sys
from collections.abc import Callable, Mapping

from bandwise.deploy.controller import Controller

HEADER = json.dumps({"controlHeaderFormat": {"ricStyleType": 2}}).encode()


class SlicingApp:
    """Keeps one cell's quotas up to date."""

    def __init__(self, export: str, send: Callable[[bytes, bytes], None]) -> None:
        self._controller = Controller(export, format="ccc", plmn="00101", users={7: "urllc", "*": "embb"})
        self._send = send

    def on_indication(self, time_s: float, users: Mapping[int, Mapping[str, float | None]]) -> None:
        """Call this with each reporting period's measurements."""
        decision = self._controller.decide({"time": time_s, "users": users})
        self._send(HEADER, json.dumps(decision.message).encode())

    def on_silence(self) -> None:
        """Call this from a timer when a period passes with no indication."""
        self._send(HEADER, json.dumps(self._controller.decide(None).message).encode())


if __name__ == "__main__":
    app = SlicingApp(sys.argv[1], lambda header, message: print(message.decode()))
    for second in range(3):
        video = {"DRB.UEThpDl": 9000 + 3000 * second, "RRU.PrbUsedDl": 9 + 3 * second, "DRB.RlcSduDelayDl": 25}
        robot = {"DRB.UEThpDl": 4000, "RRU.PrbUsedDl": 5, "DRB.RlcSduDelayDl": 6}
        idle = {"DRB.UEThpDl": 0, "RRU.PrbUsedDl": 0, "DRB.RlcSduDelayDl": None}
        app.on_indication(second, {1: video, 2: idle, 7: robot})
    app.on_silence()
