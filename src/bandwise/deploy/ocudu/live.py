"""A controller on a gNB's WebSocket."""

import contextlib
import json
import socket
import time
from collections import deque
from collections.abc import Generator, Mapping
from typing import Any

from websockets.exceptions import InvalidURI, WebSocketException
from websockets.sync.client import ClientConnection, connect
from websockets.uri import parse_uri

from bandwise.core.errors import InputError
from bandwise.deploy.controller import Controller
from bandwise.deploy.measurements import log, shown
from bandwise.deploy.ocudu.frames import Metrics, Report, frame_of
from bandwise.deploy.ocudu.quotas import command, in_safe_order
from bandwise.deploy.ocudu.replies import SUBSCRIBE
from bandwise.deploy.ratios import Quotas

USUAL_MOVE = 20
REPLY_S, RETRY_S, FIRST_CONTACT_S = 2.0, 0.25, 10.0
_BETWEEN_COMMANDS_S = 0.01  # the gNB drops all but four changes in a slot
_SILENT_PERIODS, _SLOWEST = 2.5, 60
_MOST_FRAME_BYTES, _MOST_WAITING_REPORTS, _LAST_TRIES = 1 << 24, 100, 3
_TROUBLE = OSError, WebSocketException


class Gnb:
    """One address, to which it connects again whenever it must. `timeout_s` is how long a report may take."""

    def __init__(self, address: str, controller: Controller, timeout_s: float | None) -> None:
        try:
            self._uri = parse_uri(address)
        except InvalidURI, ValueError:
            raise InputError(
                f'--connect is "{address}". Give the gNB\'s socket, such as ws://127.0.0.1:8001.'
            ) from None
        self._address, self._controller, self._timeout_s = address, controller, timeout_s
        self._metrics, self._closing = Metrics(controller.reader), contextlib.ExitStack()
        self._link: ClientConnection | None = None
        self._reports: deque[Report] = deque(maxlen=_MOST_WAITING_REPORTS)
        self._period_s, self._heard_s = controller.step_s, 0.0
        self._started_s: float | None = time.monotonic()  # until the first connection
        self._complaint = ""
        self.has_one_cell = False
        self.quotas: Quotas | None = None
        """Those that it has acknowledged, unless they are in doubt."""

    def next_report(self) -> Report | None:
        """None after a silence. A gNB in test mode is slower than its radio time, so the wait follows its pace."""
        end_s = time.monotonic() + (self._timeout_s or _SILENT_PERIODS * self._period_s)
        while not self._reports and (time.monotonic() < end_s or self._started_s):
            try:
                self._connect()
                while not self._reports and self._receive(end_s) is not None:
                    pass
            except _TROUBLE as error:
                self._lose(error)
                time.sleep(RETRY_S)
        return self._reports.popleft() if self._reports else None

    def set_quotas(self, wanted: Quotas, apply: bool) -> tuple[list[dict[str, Any]], bool]:
        """The commands that it sent or would send, and whether all were acknowledged."""
        sent = []
        try:
            if apply:
                self._connect()
            changes, self.quotas = in_safe_order(self.quotas, wanted, self._controller.floors), None
            for name, quota in changes:
                sent.append(command(self._controller.cell, name, quota))
                if apply and "error" in (reply := self._ask(sent[-1])):
                    # What follows could overbook the cell, since this change may have been to make room.
                    self._complain(f"The gNB refused the quota of {shown(name)}: {json.dumps(reply['error'])[:200]}.")
                    return sent, False
        except _TROUBLE as error:
            self._lose(error)
            return sent, False
        self.quotas = wanted
        return sent, apply

    def leave(self, fallback: Quotas) -> bool:
        """Set these quotas, on a new connection if a reply may still be on its way. Returns whether that worked."""
        for _ in range(_LAST_TRIES):
            if self.quotas is None:
                self.hang_up()
            if self.set_quotas(fallback, apply=True)[1]:
                return True
            time.sleep(RETRY_S)
        return False

    def hang_up(self) -> None:
        """The gNB may restart meanwhile, with its configured quotas."""
        self._closing.close()
        self._link = self.quotas = self._metrics.pci = None

    def _connect(self) -> None:
        if self._link:
            return
        # With a socket of our own, the library follows no redirect and asks no proxy.
        own = self._closing.enter_context(socket.create_connection((self._uri.host, self._uri.port), REPLY_S))
        limits: dict[str, Any] = {"open_timeout": REPLY_S, "close_timeout": RETRY_S, "max_size": _MOST_FRAME_BYTES}
        try:
            self._link = self._closing.enter_context(connect(self._address, sock=own, proxy=None, **limits))
        except ValueError as redirect:
            raise ConnectionError(redirect) from None
        if "error" in (reply := self._ask({"cmd": SUBSCRIBE})):
            raise ConnectionError(f"it refuses to send metrics: {json.dumps(reply['error'])[:200]}")
        if self._started_s or self._complaint:
            log.warning("Connected to %s.", self._address)
        self._started_s, self._complaint = None, ""

    def _ask(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """Replies have no id, so one request is on its way at a time."""
        assert self._link
        self._link.send(json.dumps(request))
        end_s = time.monotonic() + REPLY_S
        while (frame := self._receive(end_s)) is not None:
            if "error" in frame or frame.get("cmd") == request["cmd"]:
                time.sleep(_BETWEEN_COMMANDS_S)
                return frame
        raise TimeoutError("it does not reply")

    def _receive(self, end_s: float) -> dict[str, Any] | None:
        """The next frame, once any report in it is noted; or None if the time is up."""
        assert self._link
        if (left_s := end_s - time.monotonic()) <= 0:
            return None
        try:
            frame = frame_of(self._link.recv(left_s))
        except TimeoutError:
            return None
        if frame is None:
            self._controller.reader.warn_once("The gNB sent a frame that is no JSON object. Such frames are left out.")
            return {}
        if (report := self._metrics.take(frame)) is not None:
            self._reports.append(report)
            self.has_one_cell |= isinstance(report, Mapping)
            step_s, now_s = self._controller.step_s, time.monotonic()
            self._period_s = min(max(now_s - (self._heard_s or now_s), step_s), _SLOWEST * step_s)
            self._heard_s = now_s
        return frame

    def _lose(self, error: Exception) -> None:
        self.hang_up()
        if self._started_s and time.monotonic() - self._started_s > FIRST_CONTACT_S:
            raise InputError(f"No gNB answers at {self._address} ({error}). Check its remote_control settings.")
        self._complain(f"No connection to {self._address} ({error}). Trying again.")

    def _complain(self, message: str) -> None:
        if message != self._complaint:
            log.warning(message)
        self._complaint = message


def steer(controller: Controller, address: str, apply: bool, timeout_s: float | None) -> Generator[dict[str, Any]]:
    """One line for each period. If it set any quotas, closing it leaves those of the fallback."""
    gnb, silences = Gnb(address, controller, timeout_s), 0
    controller.checks_effects = apply
    if not apply:
        log.warning("Watching only. --apply sends the commands that are printed.")
    try:
        while True:
            decision = controller.decide(report := gnb.next_report())
            if report and controller.effects.ignored:
                gnb.quotas = None
            sent, done = gnb.set_quotas(decision.quotas, apply) if gnb.has_one_cell else ([], False)
            silences = 0 if report else silences + 1
            if silences > controller.hold:
                gnb.hang_up()  # a new subscription may bring the metrics back
                silences = 0
            yield decision.message | {"commands": sent, "acknowledged": done, "effect": controller.effects.states}
    except InputError:
        gnb.has_one_cell = False
        raise
    finally:
        if apply and gnb.has_one_cell:
            left = gnb.leave(controller.fallback)
            log.warning(
                "Left the fallback quotas." if left else "Could not reach the gNB to leave the fallback quotas."
            )
        gnb.hang_up()
