"""The best schedule that CP-SAT finds for a short burst, knowing every packet in advance and with no window."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bandwise.contract.method import Fitting, Method, Model
from bandwise.contract.outcome import Outcome, Tally
from bandwise.core.arrays import Ints, Records
from bandwise.core.episodes import Episode, episodes
from bandwise.core.errors import InputError, import_extra
from bandwise.problems.urllc.engine.building import layout_of
from bandwise.problems.urllc.engine.packets import packets_of
from bandwise.problems.urllc.scenario import UrllcScenario
from bandwise.traffic.holdout import block_of

MOST_PACKETS, MOST_EPISODES = 100, 500
_EFFORT = 1.0
"""In the solver's deterministic time, so that results repeat. It takes a few seconds at most."""


class _Packet(NamedTuple):
    arrival: int
    length: int
    width: int
    power: int


class _Job(NamedTuple):
    length: int
    delay: Any
    sent: Any


def _solver_module() -> Any:
    return import_extra("ortools.sat.python.cp_model", "bounds")


def _fit(scenario: UrllcScenario, fitting: Fitting) -> Model:
    """There is nothing to fit, but an episode that is too large is refused before any other is solved."""
    _check(scenario)
    for episode in episodes(fitting.seed, "test", scenario.evaluation.episodes):
        _check_count(packets_of(scenario, episode))
    return Model()


def _check_count(packets: Records) -> None:
    if len(packets) > MOST_PACKETS:
        raise InputError(f"An episode has {len(packets):,} packets, and cp-sat takes {MOST_PACKETS}. Lower --steps.")


def _check(scenario: UrllcScenario) -> None:
    _solver_module()
    if scenario.background.share:
        raise InputError("cp-sat does not model other users of the unlicensed band. Set background.share = 0.")
    most_steps = max(1, int(MOST_PACKETS / 2 / layout_of(scenario).rate))
    if scenario.evaluation.steps > most_steps or scenario.evaluation.episodes > MOST_EPISODES:
        raise InputError(
            f"cp-sat takes seconds an episode, and solves only short bursts: here up to {most_steps} steps and "
            f"{MOST_EPISODES} episodes. Add, for example, --steps {min(most_steps, 50)} --episodes 40."
        )


def _first_schedule(capacities: Ints, packets: list[_Packet], deadline: int) -> list[tuple[int, int]]:
    """Each packet's wait and band (-1 if it is left out), booking the shortest first. The solver improves on it."""
    horizon = max((packet.arrival for packet in packets), default=0) + deadline
    room, schedule = np.tile(capacities[:, None], horizon), [(0, -1)] * len(packets)
    for index in sorted(range(len(packets)), key=lambda index: packets[index].length):
        arrival, length, width, power = packets[index]
        for wait, band in itertools.product(range(deadline - length + 1), range(2)):
            held = room[:, arrival + wait : arrival + wait + length]
            if held[band].min() >= width and held[2].min() >= power:
                held[[band, 2]] -= [[width], [power]]
                schedule[index] = wait, band
                break
    return schedule


def _add_jobs(problem: Any, scenario: UrllcScenario, packets: list[_Packet]) -> list[_Job]:
    """Each packet waits, then holds power and one band; with a deadline it may be left out."""
    capacities = layout_of(scenario).system["capacity"][0]
    # No packet need wait longer than it takes to send all the others alone, after the last has come.
    deadline = max((packet.arrival for packet in packets), default=0) + sum(packet.length for packet in packets)
    deadline = min(deadline, int(layout_of(scenario).system["deadline"][0]))
    holdings: list[list[tuple[Any, int]]] = [[], [], []]
    jobs = []
    for packet, (first_wait, first_band) in zip(packets, _first_schedule(capacities, packets, deadline), strict=True):
        arrival, length, width, power = packet
        wait = problem.new_int_var(0, max(deadline - length, 0), "")
        sent, *bands = (problem.new_bool_var("") for _ in range(3))
        problem.add(sum(bands) == sent)
        problem.add_linear_constraint(sent, int(not scenario.drops), int(length <= deadline))
        for holding, present, amount in zip(holdings, (*bands, sent), (width, width, power), strict=True):
            holding.append((problem.new_optional_fixed_size_interval_var(arrival + wait, length, present, ""), amount))
        hints = first_wait, first_band >= 0, first_band == 0, first_band == 1
        for variable, value in zip((wait, sent, *bands), hints, strict=True):
            problem.add_hint(variable, int(value))
        jobs.append(_Job(length, wait + length, sent))
    for holding, capacity in zip(holdings, capacities.tolist(), strict=True):
        problem.add_cumulative([span for span, _ in holding], [amount for _, amount in holding], capacity)
    return jobs


def solve(scenario: UrllcScenario, packets: Records) -> dict[str, Tally]:
    """The objective of the best schedule found, the least that the solver proved possible, and whether they meet."""
    _check_count(packets)
    cp_model = _solver_module()
    problem, solver = cp_model.CpModel(), cp_model.CpSolver()
    jobs = _add_jobs(problem, scenario, list(map(_Packet._make, packets[list(_Packet._fields)].tolist())))
    if scenario.resolved_objective == "loss":
        metric, unit, costs = "loss", 1.0, [1 - job.sent for job in jobs]
    elif scenario.resolved_objective == "delay":
        metric, unit, costs = "delay_s", scenario.step_s, [job.delay for job in jobs]
    else:
        metric, unit, costs = "slowdown", 1.0, [job.delay * (1 / job.length) for job in jobs]
    problem.minimize(sum(costs))
    solver.parameters.num_workers, solver.parameters.max_deterministic_time = 1, _EFFORT
    solver.parameters.interleave_search = True  # takes turns among all its strategies, repeatably
    solver.parameters.catch_sigint_signal = False
    status = solver.solve(problem)
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        raise InputError(f"cp-sat found no schedule for {len(packets)} packets in its time. Lower --steps.")
    return {
        metric: Tally(solver.objective_value * unit, len(jobs)),
        f"{metric}.proven": Tally(max(solver.best_objective_bound, 0) * unit, len(jobs)),
        "optimal": Tally(int(status == cp_model.OPTIMAL), 1),
    }


def _simulate(scenario: UrllcScenario, model: Model, batch: Sequence[Episode]) -> list[Outcome]:
    _check(scenario)
    return [Outcome(solve(scenario, packets_of(scenario, each)), block=block_of(scenario, each)) for each in batch]


CP_SAT = Method[UrllcScenario]("bound", "The best schedule that a solver finds, knowing every packet.", _simulate, _fit)
