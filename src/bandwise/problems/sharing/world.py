"""Drawing an episode: users, gains and arrivals, which follow from the episode alone and never from a policy."""

import functools

import numpy as np

from bandwise.core.arrays import Floats, Ints, Records
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.mac.queues import NEVER, PACKET
from bandwise.problems.sharing.scenario import SharingScenario, slots
from bandwise.problems.sharing.sites import LEAST_USER_DISTANCE_M
from bandwise.problems.sharing.state import (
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
    USER,
    State,
)
from bandwise.radio.geometry import drop_users, ground_distances
from bandwise.radio.pathloss import LIGHT_MPS, PathLoss, from_db, noise_dbm

MOST_FILES = 5 * 10**6
MOST_QUEUE_GROUPS = 2 * 10**6
MOST_LINKS = 10**7
NEIGHBOURS = 18  # two rings
_POWER_BANDWIDTH_HZ = 9e6  # what 10 MHz leaves after guards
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
    users, gains, shadowing = _draw_users(scenario, episode, sites_m, shifts_m)
    cells = np.zeros(cell_count, CELL)
    cells["east_m"], cells["north_m"] = sites_m.T
    cells["changed"] = True
    queues = np.zeros(queue_count, QUEUE)
    queues["cell"], queues["operator"] = np.divmod(np.arange(queue_count), operator_count)
    queues["wants"] = 1 << queues["operator"]
    queues["first"] = queues["last"] = queues["served"] = queues["heard_for"] = NONE
    apart_m = ground_distances(sites_m, sites_m, shifts_m)
    radius_m = scenario.signalling.radius_m
    reach_m = min(_FARTHEST_M, apart_m.max() + 2 * cell_widths_m(scenario, sites_m).max())
    return State(
        run=_run(scenario, episode, steps, protecting),
        operators=operators,
        cells=cells,
        queues=queues,
        users=users,
        arrivals=arrivals,
        files=files,
        signals=np.zeros(cell_count * (slots(scenario.signalling.delay_s) + 1), SIGNAL),
        hears=(apart_m <= (np.inf if radius_m is None else radius_m + 1e-6)).astype(np.int8),
        neighbours=np.argsort(apart_m.round(3), axis=1, kind="stable")[:, 1 : 1 + NEIGHBOURS].copy(),
        gains=gains,
        shadowing=shadowing,
        gain_by_metre=_median_snr(scenario, np.arange(int(reach_m) + 2.0 if scenario.layout.moving else 0.0)),
        shifts_m=shifts_m,
        rayleigh=_rayleigh(len(widths)),
        widths=widths,
        holders=np.full((cell_count, len(widths)), -1, np.int32),
        senders=np.zeros((cell_count, len(widths)), np.int32),
        power=np.zeros((cell_count, 2, len(widths)), np.float32),
        interference=np.zeros((queue_count, len(widths))),
        active=np.zeros((2, queue_count), np.int64),
        usage=np.zeros((TIME_BINS + 1, operator_count, operator_count + 1), np.int64),
    )


def arrival_rates(scenario: SharingScenario, episode: Episode, steps: int) -> Floats:
    """Files a second in one cell [step, operator]."""
    rates = np.empty((steps, len(scenario.operators)))
    for column, (name, operator) in zip(rates.T, scenario.operators.items(), strict=True):
        scales = operator.profile.scales(episode, steps, f"load/{name}") if operator.profile else 1.0
        column[:] = operator.arrival_rate * scenario.traffic_scale * scales
    return rates


def _refuse_if_too_large(cell_count: int, operators: Records, group_count: int) -> None:
    if (size := cell_count * len(operators) * group_count) > MOST_QUEUE_GROUPS:
        raise InputError(
            f"Cells times operators times groups of sub-channels is {size:,}, and the limit is "
            f"{MOST_QUEUE_GROUPS:,}. Use fewer cells or a larger radio.group_size."
        )
    if (size := cell_count**2 * int(operators["users"].sum())) > MOST_LINKS:
        raise InputError(f"Users times sites is {size:,}, and the limit is {MOST_LINKS:,}. Use fewer users or cells.")


def _run(scenario: SharingScenario, episode: Episode, steps: int, protecting: bool) -> Records:
    run, operators, layout = np.zeros(1, RUN), scenario.operators.values(), scenario.layout
    doppler_hz = layout.speed_mps * scenario.radio.carrier_hz / LIGHT_MPS
    # Coherence time, by the rule of thumb 0.423 / Doppler shift.
    run["fading_slots"] = max(1, slots(0.423 / max(doppler_hz, 1e-7)))
    run["end_slot"] = steps * SLOTS_PER_STEP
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
    run["fading_block"] = run["cap_second"] = NONE
    run["news"] = True
    return run


def _bands(scenario: SharingScenario, cell_count: int) -> tuple[Records, Floats]:
    """Each operator's record, and the sub-channels in each group. A band's last group may be narrower."""
    operators, size = np.zeros(len(scenario.operators), OPERATOR), scenario.radio.group_size
    widths: list[int] = []
    for record, operator in zip(operators, scenario.operators.values(), strict=True):
        record["first_group"] = len(widths)
        widths += [min(size, left) for left in range(operator.subchannels, 0, -size)]
        record["end_group"], record["subchannels"], record["users"] = len(widths), operator.subchannels, operator.users
        for field, cap in ("lend_cap", operator.lend_cap), ("borrow_cap", operator.borrow_cap):
            record[field] = _UNCAPPED if cap is None else int(cap * operator.subchannels * cell_count * SLOTS_PER_STEP)
    everywhere = cell_count * operators["subchannels"]
    operators["most_lent_in_a_slot"] = np.maximum(1, everywhere * (len(operators) - 1))
    operators["most_borrowed_in_a_slot"] = np.maximum(1, everywhere.sum() - everywhere)
    return operators, np.array(widths + [0] * (-len(widths) % _SIMD_GROUPS), np.float32)


def _draw_files(scenario: SharingScenario, episode: Episode, steps: int, cell_count: int) -> tuple[Records, Records]:
    """Poisson arrivals (FTP model 1 of TR 36.814). Each operator has its own stream."""
    expected = arrival_rates(scenario, episode, steps) * cell_count
    if expected.sum() > MOST_FILES:
        raise InputError(
            f"An episode of {steps:,} s would hold about {expected.sum():,.0f} files, and the limit is "
            f"{MOST_FILES:,}. Use fewer steps and more episodes, or lower arrival rates."
        )
    columns, first_user = [], 0
    for index, (name, operator) in enumerate(scenario.operators.items()):
        generator = episode.generator(f"files/{name}")
        second = np.repeat(np.arange(steps), generator.poisson(expected[:, index]))
        slot = second * SLOTS_PER_STEP + generator.integers(SLOTS_PER_STEP, size=len(second))
        user = first_user + generator.integers(cell_count * operator.users, size=len(second))
        scale = generator.exponential(size=len(second)) if operator.sizes == "exponential" else np.ones(len(second))
        columns.append((slot, np.ceil(scale * operator.file_size_bits), user, np.full(len(second), index)))
        first_user += cell_count * operator.users
    slot, bits, user, owner = map(np.concatenate, zip(*columns, strict=True))
    order = np.argsort(slot, kind="stable")
    arrivals, files = np.zeros(len(order) + 1, PACKET), np.zeros(len(order) + 1, FILE)
    arrivals["slot"], arrivals["bits"][:-1] = np.append(slot[order], NEVER), bits[order]
    files["left_bits"], files["user"][:-1], files["operator"][:-1] = arrivals["bits"], user[order], owner[order]
    return arrivals, files


@functools.lru_cache(4)
def _rayleigh(group_count: int) -> Floats:
    """The exponential distribution's quantiles in a fixed random order, and the first few again."""
    quantiles = -np.log((np.arange(FADING_STARTS) + 0.5) / FADING_STARTS)
    shuffled = Episode(0, "train", 0).generator("rayleigh").permutation(quantiles)
    return np.resize(shuffled, FADING_STARTS + group_count).astype(np.float32)


def _median_snr(scenario: SharingScenario, ground_m: Floats) -> Floats:
    radio = scenario.radio
    law = PathLoss("urban-macro", radio.carrier_hz, scenario.layout.site_height_m)
    loss_db = law.los_db if radio.propagation == "line-of-sight" else law.nlos_db
    budget_db = radio.power_dbm + radio.antenna_gain_db - noise_dbm(_POWER_BANDWIDTH_HZ, radio.noise_figure_db)
    return from_db(budget_db - loss_db(np.maximum(ground_m, LEAST_USER_DISTANCE_M)))


def cell_widths_m(scenario: SharingScenario, sites_m: Floats) -> Floats:
    """The width of the hexagon in which each site's users stand: the distance to the nearest other site."""
    if scenario.layout.sites is None or len(sites_m) == 1:
        return np.full(len(sites_m), scenario.layout.spacing_m)
    return np.sort(ground_distances(sites_m, sites_m), axis=1)[:, 1]


def _draw_users(
    scenario: SharingScenario, episode: Episode, sites_m: Floats, shifts_m: Floats
) -> tuple[Records, Floats, Floats]:
    """Users, operator by operator and cell by cell, with their gains and, if they move, their shadowing."""
    generator, widths_m = episode.generator("users"), cell_widths_m(scenario, sites_m)
    homes: Ints = np.concatenate([np.arange(len(sites_m)).repeat(op.users) for op in scenario.operators.values()])

    def median_at(positions_m: Floats) -> Floats:
        return _median_snr(scenario, ground_distances(positions_m, sites_m, shifts_m))

    def gains_at(positions_m: Floats) -> Floats:
        shadowing_db = generator.normal(0, scenario.radio.shadowing_db, (len(positions_m), len(sites_m)))
        return median_at(positions_m) * from_db(shadowing_db)

    positions_m, gains = drop_users(sites_m, homes, widths_m, LEAST_USER_DISTANCE_M, gains_at, generator)
    users = np.zeros(len(homes), USER)
    users["cell"] = homes
    if not scenario.layout.moving:
        return users, gains.astype(np.float32), np.zeros((0, 0), np.float32)
    angles = generator.uniform(0, 2 * np.pi, len(homes))
    headings = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    behind_m, ahead_m = (_reach_m(positions_m, way, sites_m, widths_m / np.sqrt(3)) for way in (-headings, headings))
    users["from_east_m"], users["from_north_m"] = (positions_m - behind_m[:, None] * headings).T
    users["heading_east"], users["heading_north"] = headings.T
    users["length_m"], users["first_along_m"] = behind_m + ahead_m, behind_m
    return users, gains.astype(np.float32), (gains / median_at(positions_m)).astype(np.float32)


def _reach_m(positions_m: Floats, headings: Floats, sites_m: Floats, radii_m: Floats) -> Floats:
    """How far each user can go straight on before leaving the discs that the sites cover."""
    to_sites_m = sites_m - positions_m[:, None]
    along_m = (to_sites_m * headings[:, None]).sum(axis=-1)
    half_chords_m2 = radii_m**2 - (to_sites_m**2).sum(axis=-1) + along_m**2
    half_chords_m = np.sqrt(np.maximum(half_chords_m2, 0))
    reach_m = np.zeros(len(positions_m))
    while True:
        entered = (half_chords_m2 > 0) & (along_m - half_chords_m <= reach_m[:, None])
        further_m = np.where(entered, along_m + half_chords_m, 0).max(axis=1, initial=0)
        if (further_m <= reach_m).all():
            return reach_m
        reach_m = further_m
