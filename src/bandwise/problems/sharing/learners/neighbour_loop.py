"""The neighbour-aware learner in compiled code. One network tells each cell whether to transmit or stay silent."""

from typing import NamedTuple

import numpy as np

from bandwise.compiled.draws import below
from bandwise.compiled.jit import kernel, part
from bandwise.compiled.references import by_reference
from bandwise.contract.compiled_network import compiled_forward, new_scratch
from bandwise.contract.network import Network
from bandwise.core.arrays import Floats, Ints, Record, Records, record_type
from bandwise.problems.sharing.engine.fronts import give_to_front
from bandwise.problems.sharing.engine.slots import finished, next_multiple, open_slot, serve, steady_slots, transmit
from bandwise.problems.sharing.engine.state import FOREVER, NONE, State
from bandwise.problems.sharing.engine.views import (
    AHEAD,
    BORROWABLE,
    NEIGHBOUR_FEATURES,
    exchange_reports,
    report_is_due,
)

ROLLOUT = record_type(
    slot=np.int64,
    waited_slots=np.int64,  # by all files together, while it lasted
    silent=np.bool_,
    seen=(np.float32, len(NEIGHBOUR_FEATURES)),
)


class Scratch(NamedTuple):
    """Scratch buffers for the neighbours' reports and the network."""

    reports: Floats  # [cell, feature]
    cell_lists: Ints  # [2, cell]
    heard: Floats  # [cell]
    units: Floats  # [2, unit]

    @staticmethod
    def of(state: State, network: Network) -> Scratch:
        count = len(state.cells)
        reports = np.zeros((count, len(NEIGHBOUR_FEATURES)), np.float32)
        return Scratch(reports, np.zeros((2, count), np.int64), np.zeros(count), new_scratch(network))


class Rollouts(NamedTuple):
    """Short branches from an episode. After each, the state is restored.

    In each, one cell does the opposite of what the network says, until a queue or a mask changes.
    """

    records: Records
    gap_slots: int
    horizon_slots: int
    key: int
    live: tuple[Ints, ...]  # the bytes of the state that a rollout changes, apart from its files
    saved: tuple[Ints, ...]
    saved_files: Records

    @staticmethod
    def of(state: State, most: int, gap_slots: int, horizon_slots: int, key: int) -> Rollouts:
        """Room for `most` rollouts in a new state."""
        moved = (array[: len(state.shadowing)] for array in (state.ues, state.gains))
        changing = state.run, state.operators, state.cells, state.queues, state.signals
        on_air = state.senders, state.power, state.interference, state.active, state.far_power, state.ends
        live = tuple(array.reshape(-1).view(np.uint8) for array in (*changing, *on_air, *moved))
        saved = tuple(array.copy() for array in live)
        return Rollouts(np.zeros(most, ROLLOUT), gap_slots, horizon_slots, key, live, saved, state.files.copy())


@kernel
def simulate_policy(episode: State, network: Network, scratch: Scratch, rollouts: Rollouts) -> int:
    """Simulate a new state to its end, and count the rollouts made on the way."""
    state = by_reference(episode)
    run, busy_count = state.run[0], 0
    made, next_start, rollout_end, flipped = 0, 0, FOREVER, NONE
    while True:
        open_slot(state)
        if rollout_end != FOREVER and (run.now >= rollout_end or finished(run)):
            _copy(rollouts.saved, rollouts.live, rollouts.saved_files, state.files, run.next_file, run)
            run.news, rollout_end = True, FOREVER
        if finished(run):
            return made
        if report_is_due(run) and (run.period_slots == 1 or run.now % run.period_slots == 0):
            flipped = NONE if run.news else flipped
            busy_count = exchange_reports(state, scratch.reports, scratch.cell_lists, scratch.heard)
            _decide(state, network, scratch, flipped)
            if made < len(rollouts.records) and rollout_end == FOREVER and run.now >= next_start and busy_count:
                cell = scratch.cell_lists[0, below(rollouts.key, run.now, busy_count)]
                if _has_a_choice(state, scratch, cell):
                    _copy(rollouts.live, rollouts.saved, state.files, rollouts.saved_files, run.next_file, run)
                    _begin_rollout(state, scratch, cell, rollouts.records[made])
                    made, flipped = made + 1, cell
                    next_start, rollout_end = run.now + rollouts.gap_slots, run.now + rollouts.horizon_slots
            for cell in range(len(state.cells)):
                give_to_front(state, cell)
        transmit(state)
        # A cell that is busy alone has no choice to make.
        wake = run.now if run.news else max(run.now, run.report_slot - 1) if busy_count > 1 else FOREVER
        span = steady_slots(state, min(next_multiple(wake, run.period_slots), rollout_end))
        if rollout_end != FOREVER:
            rollouts.records[made - 1].waited_slots += span * run.waiting_files
        serve(state, span)


@part
def _decide(state: State, network: Network, scratch: Scratch, flipped: int) -> None:
    for cell in range(len(state.cells)):
        state.cells[cell].silent = False
        if _has_a_choice(state, scratch, cell):
            compiled_forward(network, scratch.reports[cell], scratch.units)
            state.cells[cell].silent = (scratch.units[0, 0] <= 0) != (cell == flipped)


@part
def _has_a_choice(state: State, scratch: Scratch, cell: int) -> bool:
    """A cell with no neighbour ahead always transmits, so that the cells are never all silent."""
    if not state.cells[cell].busy or not scratch.reports[cell, AHEAD]:
        return False
    return not state.run[0].protecting or scratch.reports[cell, BORROWABLE] > 0


@part
def _begin_rollout(state: State, scratch: Scratch, cell: int, rollout: Record) -> None:
    state.cells[cell].silent ^= True
    rollout.slot, rollout.silent = state.run[0].now, state.cells[cell].silent
    for feature in range(scratch.reports.shape[1]):
        rollout.seen[feature] = scratch.reports[cell, feature]


@part
def _copy(
    sources: tuple[Ints, ...], targets: tuple[Ints, ...], files: Records, copies: Records, end_file: int, run: Record
) -> None:
    """Save or restore a state. Files before the saved state's oldest are the same in both."""
    for array in range(len(sources)):
        source, target = sources[array], targets[array]
        for index in range(len(source)):
            target[index] = source[index]
    for index in range(run.oldest_file, end_file):
        copies[index] = files[index]
