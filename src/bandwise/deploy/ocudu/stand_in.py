"""A stand-in for the gNB: the simulator behind its WebSocket, on loopback."""

import contextlib
import json
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, broadcast, serve

from bandwise.contract.outcome import Outcome
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.deploy.ocudu.replies import QUIT, SUBSCRIBE, UNSUBSCRIBE, RemoteControl
from bandwise.deploy.ratios import Cell, Quotas
from bandwise.problems.slicing.engine.building import blueprint_of
from bandwise.problems.slicing.engine.measuring import carrier_of
from bandwise.problems.slicing.engine.running import RunningCell
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.scoring import Scorer
from bandwise.problems.slicing.simulator import LiveEpisode
from bandwise.problems.slicing.stacks import MAC_KEYS, RLC_KEYS, sent_as_json
from bandwise.ran.queues import NEVER

HOST, FIRST_RNTI = "127.0.0.1", 0x4601
_MOST_REQUEST_BYTES, _PING_TIMEOUT_S = 16_384, 100


class StandIn:
    """One episode of a cell. Its owner sets the pace, by `publish` and `advance`."""

    def __init__(
        self, scenario: SlicingScenario, cell: Cell, quotas: Quotas, episode: Episode, steps: int, rlc: bool = True
    ) -> None:
        self._scenario, self._scorer, self._rlc = scenario, Scorer(scenario), rlc
        self._live = LiveEpisode(blueprint_of(scenario)._replace(quota_prbs=None), episode, steps, favour_busy=True)
        self.remote, self._lock = RemoteControl(cell, quotas), threading.Lock()
        self._subscribers: set[ServerConnection] = set()
        self.subscribed, self.quitting = threading.Event(), threading.Event()

    @contextlib.contextmanager
    def listening(self, port: int) -> Iterator[str]:
        """Gives its address. Port 0 takes any that is free."""
        try:
            # A page in a browser sends an origin, and is turned away.
            server = serve(self._talk, HOST, port, origins=[None], compression=None, ping_timeout=_PING_TIMEOUT_S)
        except (OSError, OverflowError) as error:
            raise InputError(f"Cannot listen on port {port} ({error}). Give another --port.") from None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with server:
            try:
                yield f"ws://{HOST}:{server.socket.getsockname()[1]}"
            finally:
                for each in list(server.connections):
                    each.close_socket()

    def _talk(self, link: ServerConnection) -> None:
        with contextlib.suppress(ConnectionClosed):
            while len(request := link.recv(decode=False)) <= _MOST_REQUEST_BYTES:
                with self._lock:
                    slot = int(time.monotonic() / self._scenario.cell.slot_s)
                    reply = self.remote.answer(request.decode(errors="replace"), slot)
                    with contextlib.suppress(ConnectionClosed):  # a command holds though its sender has gone
                        link.send(json.dumps(reply | {"timestamp": _timestamp()}, separators=(",", ":")))
                    if reply == {"cmd": SUBSCRIBE}:
                        self._subscribers.add(link)
                        self.subscribed.set()
                    elif reply == {"cmd": UNSUBSCRIBE}:
                        self._subscribers.discard(link)
                    elif reply == {"cmd": QUIT}:
                        self.quitting.set()
            link.close_socket()
        with self._lock:
            self._subscribers.discard(link)

    def publish(self) -> None:
        """Send the metrics of the last step."""
        with self._lock:
            subscribers = list(self._subscribers)
        for frame in frames_of(self._live.cells[0], self._rlc):
            broadcast(subscribers, json.dumps(frame | {"timestamp": _timestamp()}))

    def advance(self) -> None:
        """Simulate a step with the quotas that it has now."""
        with self._lock:
            _, minimums, maximums = zip(*self.remote.quotas.values(), strict=True)
        self._live.finish(self._live.in_force(np.array([minimums + maximums])), self._scorer)

    def outcome(self) -> Outcome:
        """The results so far."""
        return self._live.outcome()


def frames_of(running: RunningCell, rlc: bool) -> Iterator[dict[str, Any]]:
    """The JSON metrics of a cell's last step, without timestamps."""
    cell, carrier, ues = running.cell, carrier_of(running.scenario), []
    ends = np.flatnonzero(cell.packets["slot"] == NEVER)
    for index, row in enumerate(sent_as_json(cell.ue_counters, carrier).tolist()):
        ue, keys = cell.ues[index], dict(zip(MAC_KEYS + RLC_KEYS, row, strict=True))
        keys |= {key: int(each) for key, each in keys.items() if key not in ("dl_brate", "dl_ri")}
        waiting_bits = cell.packets["bits"][ue["unsent"] : ends[ends.searchsorted(ue["unsent"])]].sum()
        waiting = int(min(waiting_bits - ue["sent_bits"] + ue["extra_bits"], 8e7) / 8)
        known = {"ue": index, "rnti": FIRST_RNTI + index, "pci": 1, "cqi": int(ue["cqi"]), "dl_bs": waiting}
        ues.append(known | {key: keys[key] for key in MAC_KEYS})
        sent = {key: keys[key] for key in RLC_KEYS} | {"num_sdu_bytes": int(cell.ue_counters["sdu_bits"][index] / 8)}
        if rlc:
            yield {"rlc_metrics": {"ue_id": index, "drb_id": 1, "tx": sent | {"num_dropped_sdus": int(ue["failed"])}}}
    totals = {"pci": 1, "latency_histogram": [running.scenario.step_slots, *[0] * 9]}
    yield {"cells": [{"cell_metrics": totals, "ue_list": ues}]}


def _timestamp() -> str:
    return datetime.now(UTC).replace(tzinfo=None).isoformat(timespec="milliseconds")
