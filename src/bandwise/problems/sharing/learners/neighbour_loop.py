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

TRIAL = record_type(
    slot=np.int64,
    waited_slots=np.int64,  # by all files together, while it lasted
    silent=np.bool_,
    seen=(np.float32, len(NEIGHBOUR_FEATURES)),
)


class Desk(NamedTuple):
    """Working space."""

    reports: Floats  # [cell, feature]
    scratch: Ints  # [2, cell]
    heard: Floats  # [cell]
    units: Floats  # [2, unit]

    @staticmethod
    def of(state: State, network: Network) -> "Desk":
        """Space for one episode."""
        count = len(state.cells)
        reports = np.zeros((count, len(NEIGHBOUR_FEATURES)), np.float32)
        return Desk(reports, np.zeros((2, count), np.int64), np.zeros(count), new_scratch(network))


class Trials(NamedTuple):
    """Side trips from an episode, after each of which it is put back as it was.

    In each, one cell does the opposite of what the network says until the next news.
    """

    records: Records
    gap_slots: int
    horizon_slots: int
    key: int
    live: tuple[Ints, ...]  # the bytes of the state that a trial changes, apart from its files
    saved: tuple[Ints, ...]
    saved_files: Records

    @staticmethod
    def of(state: State, most: int, gap_slots: int, horizon_slots: int, key: int) -> "Trials":
        """Room for `most` trials in a new state."""
        moved = (array[: len(state.shadowing)] for array in (state.users, state.gains))
        changing = state.run, state.operators, state.cells, state.queues, state.signals
        on_air = state.senders, state.power, state.interference, state.active
        live = tuple(array.reshape(-1).view(np.uint8) for array in (*changing, *on_air, *moved))
        saved = tuple(array.copy() for array in live)
        return Trials(np.zeros(most, TRIAL), gap_slots, horizon_slots, key, live, saved, state.files.copy())


@kernel
def play_listening(episode: State, network: Network, desk: Desk, trials: Trials) -> int:
    """Play a new state to its end, and count the trials made on the way."""
    state = by_reference(episode)
    run, busy_count = state.run[0], 0
    made, next_trial_slot, trial_end, contrary = 0, 0, FOREVER, NONE
    while True:
        open_slot(state)
        if trial_end != FOREVER and (run.now >= trial_end or finished(run)):
            _copy(trials.saved, trials.live, trials.saved_files, state.files, run.next_file, run)
            run.news, trial_end = True, FOREVER
        if finished(run):
            return made
        if report_is_due(run) and (run.period_slots == 1 or run.now % run.period_slots == 0):
            contrary = NONE if run.news else contrary
            busy_count = exchange_reports(state, desk.reports, desk.scratch, desk.heard)
            _decide(state, network, desk, contrary)
            if made < len(trials.records) and trial_end == FOREVER and run.now >= next_trial_slot and busy_count:
                cell = desk.scratch[0, below(trials.key, run.now, busy_count)]
                if _has_a_choice(state, desk, cell):
                    _copy(trials.live, trials.saved, state.files, trials.saved_files, run.next_file, run)
                    _begin_trial(state, desk, cell, trials.records[made])
                    made, contrary = made + 1, cell
                    next_trial_slot, trial_end = run.now + trials.gap_slots, run.now + trials.horizon_slots
            for cell in range(len(state.cells)):
                give_to_front(state, cell)
        transmit(state)
        # A cell that is busy alone has no choice to make.
        wake = run.now if run.news else max(run.now, run.report_slot - 1) if busy_count > 1 else FOREVER
        span = steady_slots(state, min(next_multiple(wake, run.period_slots), trial_end))
        if trial_end != FOREVER:
            trials.records[made - 1].waited_slots += span * run.waiting_files
        serve(state, span)


@part
def _decide(state: State, network: Network, desk: Desk, contrary: int) -> None:
    for cell in range(len(state.cells)):
        state.cells[cell].silent = False
        if _has_a_choice(state, desk, cell):
            compiled_forward(network, desk.reports[cell], desk.units)
            state.cells[cell].silent = (desk.units[0, 0] <= 0) != (cell == contrary)


@part
def _has_a_choice(state: State, desk: Desk, cell: int) -> bool:
    """A cell with no neighbour ahead always transmits, so that silence can never be general."""
    if not state.cells[cell].busy or not desk.reports[cell, AHEAD]:
        return False
    return not state.run[0].protecting or desk.reports[cell, BORROWABLE] > 0


@part
def _begin_trial(state: State, desk: Desk, cell: int, trial: Record) -> None:
    state.cells[cell].silent ^= True
    trial.slot, trial.silent = state.run[0].now, state.cells[cell].silent
    for feature in range(desk.reports.shape[1]):
        trial.seen[feature] = desk.reports[cell, feature]


@part
def _copy(
    sources: tuple[Ints, ...], targets: tuple[Ints, ...], files: Records, copies: Records, end_file: int, run: Record
) -> None:
    """Copy a state one way or the other. Files before the saved state's oldest are the same in both."""
    for array in range(len(sources)):
        source, target = sources[array], targets[array]
        for index in range(len(source)):
            target[index] = source[index]
    for index in range(run.oldest_file, end_file):
        copies[index] = files[index]
