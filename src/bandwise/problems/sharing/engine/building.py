"""Drawing an episode: UEs, gains and arrivals, which depend on the episode alone and never on a policy."""

import functools

import numpy as np

from bandwise.core.arrays import Floats, Records
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.phy.geometry import ground_distances
from bandwise.phy.pathloss import LIGHT_MPS
from bandwise.problems.sharing.engine.demand import arrival_rates
from bandwise.problems.sharing.engine.far_cells import LONGEST_SAMPLE_SLOTS, MOST_HEARD_EXACTLY, near_and_far
from bandwise.problems.sharing.engine.state import (
    CELL,
    FADING_STARTS,
    FILE,
    LEAST_REMAINING,
    NONE,
    OLDEST_FIRST,
    OPERATOR,
    QUEUE,
    ROUND_ROBIN,
    RUN,
    SIGNAL,
    SLOTS_PER_STEP,
    TIME_BINS,
    State,
)
from bandwise.problems.sharing.engine.ues import cell_widths_m, coupling, draw_ues, median_snr
from bandwise.problems.sharing.scenario import SharingScenario, slots
from bandwise.ran.queues import NEVER, PACKET

MOST_FILES = 5 * 10**6
MOST_QUEUE_GROUPS = 2 * 10**6
MOST_LINKS = 10**7
NEIGHBOURS = 18  # two rings
_RING = 6
_SIMD_GROUPS = 16
_FARTHEST_M = 100_000
_UNCAPPED = 2**60
_SCHEDULERS = {"oldest-first": OLDEST_FIRST, "round-robin": ROUND_ROBIN, "least-remaining": LEAST_REMAINING}
# Attenuation, the most bit/s/Hz, and the least SINR. The last row is from TR 36.942 Annex A.
_RATES = {"capped": (1.0, 7.4, 0.0), "shannon": (1.0, 100.0, 0.0), "attenuated": (0.6, 4.4, 0.1)}


def new_state(scenario: SharingScenario, episode: Episode, steps: int, protecting: bool) -> State:
    """An episode of `steps` seconds before its first slot, with every operator on its own band."""
    sites_m, shifts_m = scenario.sites_m(), scenario.shifts_m()
    cell_count, operator_count = len(sites_m), len(scenario.operators)
    queue_count = cell_count * operator_count
    operators, widths = _bands(scenario, cell_count)
    _refuse_if_too_large(cell_count, operators, len(widths))
    arrivals, files = _draw_files(scenario, episode, steps, cell_count)
    ues, gains, shadowing = draw_ues(scenario, episode, sites_m, shifts_m)
    cells = np.zeros(cell_count, CELL)
    cells["east_m"], cells["north_m"] = sites_m.T
    cells["changed"] = cells["undecided"] = True
    queues = np.zeros(queue_count, QUEUE)
    queues["cell"], queues["operator"] = np.divmod(np.arange(queue_count), operator_count)
    queues["requested"] = 1 << queues["operator"]
    queues["first"] = queues["last"] = queues["served"] = queues["heard_for"] = NONE
    apart_m = ground_distances(sites_m, sites_m, shifts_m)
    radius_m = scenario.signalling.radius_m
    reach_m = min(_FARTHEST_M, float(apart_m.max() + 2 * cell_widths_m(scenario, sites_m).max()))
    by_distance = apart_m.round(3) if scenario.deployment is None else -coupling(ues["cell"], gains)
    neighbours = np.argsort(by_distance, axis=1, kind="stable")[:, 1:]
    sampled = scenario.radio.far_cells == "sampled" and cell_count > MOST_HEARD_EXACTLY and not scenario.layout.moving
    candidates = NEIGHBOURS if scenario.deployment else _RING
    listeners, near, far_gains = near_and_far(neighbours, ues["cell"], gains, sampled, candidates)
    run = _run(scenario, episode, steps, protecting)
    run["sample_slots"] = sampled * np.minimum(run["coherence_slots"], LONGEST_SAMPLE_SLOTS)
    return State(
        run=run,
        operators=operators,
        cells=cells,
        queues=queues,
        ues=ues,
        arrivals=arrivals,
        files=files,
        signals=np.zeros(cell_count * (slots(scenario.signalling.delay_s) + 1), SIGNAL),
        hears=(apart_m <= (np.inf if radius_m is None else radius_m + 1e-6)).astype(np.int8),
        neighbours=neighbours[:, :NEIGHBOURS].copy(),
        listeners=listeners,
        near=near,
        far_gains=far_gains,
        far_power=np.zeros((2, operator_count, cell_count), np.float32),
        ends=np.full(queue_count, NEVER, np.int32),
        gains=gains,
        shadowing=shadowing,
        gain_by_metre=median_snr(scenario, np.arange(int(reach_m) + 2.0 if scenario.layout.moving else 0.0)),
        shifts_m=shifts_m,
        rayleigh=_rayleigh(len(widths)),
        widths=widths,
        holders=np.full((cell_count, len(widths)), -1, np.int32),
        senders=np.zeros((cell_count, len(widths)), np.int32),
        power=np.zeros((cell_count, 2, len(widths)), np.float32),
        interference=np.ones((queue_count, len(widths))),
        active=np.zeros((3, queue_count), np.int64),
        usage=np.zeros((TIME_BINS + 1, operator_count, operator_count + 1), np.int64),
        overlap=np.zeros((TIME_BINS + 1, operator_count, operator_count), np.int64),
        delivered_bits=np.zeros((TIME_BINS + 1, operator_count), np.int64),
    )


def check_size(scenario: SharingScenario, episode: Episode, steps: int) -> None:
    """Refuse what `new_state` would, without drawing anything."""
    cell_count = len(scenario.sites_m())
    operators, widths = _bands(scenario, cell_count)
    _refuse_if_too_large(cell_count, operators, len(widths))
    _expected_files(scenario, episode, steps, cell_count)


def _expected_files(scenario: SharingScenario, episode: Episode, steps: int, cell_count: int) -> Floats:
    """Files in all cells [step, operator]."""
    expected = arrival_rates(scenario, episode, steps) * cell_count
    if expected.sum() > MOST_FILES:
        shorter = "and more episodes" if episode.split == "test" else "(for a learner, training.steps)"
        raise InputError(
            f"An episode of {steps:,} s would hold about {expected.sum():,.0f} files, and the limit is "
            f"{MOST_FILES:,}. Use fewer steps {shorter}, or lower arrival rates."
        )
    return expected


def _refuse_if_too_large(cell_count: int, operators: Records, group_count: int) -> None:
    if (size := cell_count * len(operators) * group_count) > MOST_QUEUE_GROUPS:
        raise InputError(
            f"Cells times operators times groups of sub-channels is {size:,}, and the limit is "
            f"{MOST_QUEUE_GROUPS:,}. Use fewer cells or a larger radio.group_size."
        )
    if (size := cell_count**2 * int(operators["ues"].sum())) > MOST_LINKS:
        raise InputError(f"UEs times sites is {size:,}, and the limit is {MOST_LINKS:,}. Use fewer UEs or cells.")


def _run(scenario: SharingScenario, episode: Episode, steps: int, protecting: bool) -> Records:
    run, operators, layout = np.zeros(1, RUN), scenario.operators.values(), scenario.layout
    doppler_hz = layout.speed_mps * scenario.radio.carrier_hz / LIGHT_MPS
    # Coherence time, by the rule of thumb 0.423 / Doppler shift.
    run["coherence_slots"] = max(1, slots(0.423 / max(doppler_hz, 1e-7)))
    run["end_slot"] = steps * SLOTS_PER_STEP
    run["bin_end_slot"] = steps * SLOTS_PER_STEP // TIME_BINS
    run["first_scored_bin"] = round(scenario.evaluation.warm_up * TIME_BINS)
    run["deadline_slots"] = slots(scenario.deadline_s)
    run["period_slots"] = slots(scenario.decision_period_s)
    run["signal_delay_slots"] = slots(scenario.signalling.delay_s)
    run["fading_key"] = episode.key("fading")
    run["scheduler"] = _SCHEDULERS[scenario.scheduler]
    run["subchannels"] = sum(operator.subchannels for operator in operators)
    run["mean_file_bits"] = np.mean([operator.file_size_bits for operator in operators])
    run["metres_per_slot"] = layout.moving * layout.speed_mps / SLOTS_PER_STEP
    run["attenuation"], run["most_efficiency"], run["least_sinr"] = _RATES[scenario.radio.rate]
    run["protecting"] = protecting
    run["capped"] = any(operator.lend_cap is not None or operator.borrow_cap is not None for operator in operators)
    run["owner_preempts"] = scenario.owner_preempts
    run["always_interfering"] = scenario.radio.interference == "always"
    run["fading_interval"] = run["cap_second"] = NONE
    run["news"] = True
    return run


def _bands(scenario: SharingScenario, cell_count: int) -> tuple[Records, Floats]:
    """Each operator's record, and the sub-channels in each group. A band's last group may be narrower."""
    operators, size = np.zeros(len(scenario.operators), OPERATOR), scenario.radio.group_size
    widths: list[int] = []
    for record, operator in zip(operators, scenario.operators.values(), strict=True):
        record["first_group"] = len(widths)
        widths += [min(size, left) for left in range(operator.subchannels, 0, -size)]
        record["end_group"], record["subchannels"], record["ues"] = len(widths), operator.subchannels, operator.users
        for field, cap in ("lend_cap", operator.lend_cap), ("borrow_cap", operator.borrow_cap):
            record[field] = _UNCAPPED if cap is None else int(cap * operator.subchannels * cell_count * SLOTS_PER_STEP)
    everywhere = cell_count * operators["subchannels"]
    operators["most_lent_in_a_slot"] = np.maximum(1, everywhere * (len(operators) - 1))
    operators["most_borrowed_in_a_slot"] = np.maximum(1, everywhere.sum() - everywhere)
    return operators, np.array(widths + [0] * (-len(widths) % _SIMD_GROUPS), np.float32)


def _draw_files(scenario: SharingScenario, episode: Episode, steps: int, cell_count: int) -> tuple[Records, Records]:
    """Poisson arrivals (FTP model 1 of TR 36.814). Each operator has its own stream."""
    expected = _expected_files(scenario, episode, steps, cell_count)
    columns, first_ue = [], 0
    for index, (name, operator) in enumerate(scenario.operators.items()):
        generator = episode.generator(f"files/{name}")
        second = np.repeat(np.arange(steps), generator.poisson(expected[:, index]))
        slot = second * SLOTS_PER_STEP + generator.integers(SLOTS_PER_STEP, size=len(second))
        ue = first_ue + generator.integers(cell_count * operator.users, size=len(second))
        scale = generator.exponential(size=len(second)) if operator.sizes == "exponential" else np.ones(len(second))
        columns.append((slot, np.ceil(scale * operator.file_size_bits), ue, np.full(len(second), index)))
        first_ue += cell_count * operator.users
    slot, bits, ue, owner = map(np.concatenate, zip(*columns, strict=True))
    order = np.argsort(slot, kind="stable")
    arrivals, files = np.zeros(len(order) + 1, PACKET), np.zeros(len(order) + 1, FILE)
    arrivals["slot"], arrivals["bits"][:-1] = np.append(slot[order], NEVER), bits[order]
    files["left_bits"], files["ue"][:-1], files["operator"][:-1] = arrivals["bits"], ue[order], owner[order]
    return arrivals, files


@functools.lru_cache(4)
def _rayleigh(group_count: int) -> Floats:
    """The exponential distribution's quantiles in a fixed random order, and the first few again."""
    quantiles = -np.log((np.arange(FADING_STARTS) + 0.5) / FADING_STARTS)
    shuffled = Episode(0, "train", 0).generator("rayleigh").permutation(quantiles)
    return np.resize(shuffled, FADING_STARTS + group_count).astype(np.float32)
