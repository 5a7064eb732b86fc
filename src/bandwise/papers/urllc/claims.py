"""The URLLC paper's claims."""

import functools

from bandwise.core.arrays import Floats
from bandwise.core.units import parse_quantity
from bandwise.evaluate.display import estimate_text
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.statistics import Estimate, estimate_relative_change
from bandwise.papers.claims import TOLERANCE, Check, Claim, Reading, gain
from bandwise.papers.measures import (
    change,
    difference,
    excess,
    lowest,
    over_seeds,
    points,
    rules_of,
    shown,
    stretch,
)
from bandwise.papers.paper import Results
from bandwise.papers.urllc.experiments import BASELINES, BUSY_LOADS, NETWORK, PEAK, updates_of

_claim = functools.partial(Claim, "urllc")
_PEAK_BURST = f"burst-{PEAK}"
_LIMIT_S = 1e-3
_RARE = 1e-3  # a generous reading of "guaranteed": URLLC asks for 1e-5
_NEARLY_AS_GOOD = 0.03


def claims(results: Results) -> list[Claim]:
    """Delay, then training, then loss."""
    delay = (_delay_at_the_peak, _guarantee, _crossings, _learning_wins, _greedy_leads, _holding_back)
    return [each(results) for each in (*delay, _levelling_off, _diminishing, _loss_at_3_ms, _loss_at_1_ms, _exits)]


def _strongest(results: Results, key: str, metric: str) -> str:
    rule = lowest(rules_of(results[key]), metric)
    return f"The strongest rule, {rule.name}, {'loses' if metric == 'loss' else 'has'} {shown(rule, metric)}"


def _delay_at_the_peak(results: Results) -> Claim:
    def checks(learner: Entry) -> list[Check]:
        return [Check("mean delay", learner.estimates["delay_s"], "s", below=_LIMIT_S * (1 + TOLERANCE))]

    steps = results[_PEAK_BURST].scenario["evaluation"]["steps"]
    return _claim(
        "At a load of 1.28, the learner's mean delay is about 1 ms (Fig. 7)",
        "close to 1 ms",
        checks(results[_PEAK_BURST][NETWORK]),
        [Reading("As printed", checks(results["printed"][NETWORK]))],
        f"{_strongest(results, _PEAK_BURST, 'delay_s')}. Under overload, delay grows with the length of the burst, "
        f"which the paper does not give. We chose {steps} steps because it puts delays near 1 ms.",
    )


def _guarantee(results: Results) -> Claim:
    def late(key: str) -> Check:
        return Check("packets later than 1 ms in a burst", results[key][NETWORK].estimates["late"], "%", below=_RARE)

    steady = f"steady1-{PEAK}"
    lost = Check("packets lost in steady traffic", results[steady][NETWORK].estimates["loss"], "%", below=_RARE)
    return _claim(
        "The learner guarantees the limit of 1 ms up to a load of 130% (Fig. 11)",
        "guaranteed; we ask it of 999 packets in 1,000, at a load of 1.28",
        [late(_PEAK_BURST), lost],
        [Reading("As printed", [late("printed")])],
        f"{_strongest(results, steady, 'loss')}. No policy can send more work than the pools hold. "
        "If the limit is meant for the mean delay, see the claim above.",
    )


def _crossings(results: Results) -> Claim:
    return _claim(
        "The baselines' mean delay passes 1 ms at moderate loads (Figs. 8 and 11)",
        "Random and Tetris above a load of 0.65, SFF and Greedy above 0.86",
        [
            Check(f"{name} at {load}", results[f"burst-{load}"][name].estimates["delay_s"], "s", above=_LIMIT_S)
            for name, load in (("random", 0.86), ("tetris", 0.86), ("sff", 1.03), ("greedy", 1.03))
        ],
        remark="Longer bursts would raise these delays, and the learner's with them.",
    )


def _learning_wins(results: Results) -> Claim:
    peak, moderate = results[_PEAK_BURST], results[f"burst-{BUSY_LOADS[0]}"]

    def against_all(learner: Entry, metric: str = "slowdown") -> list[Check]:
        return [Check(f"against {name}", change(learner, peak[name], metric), "%", below=0) for name in BASELINES]

    leads = (change(each[NETWORK], each["sff"], "slowdown") for each in (peak, moderate))
    growth = Check("change against sff at 1.28 minus that at 0.65", points(excess(*leads)), "points", below=0)
    rule = lowest(rules_of(peak), "slowdown")
    against_rule = [estimate_text(change(peak[name], rule, "slowdown"), "%") for name in (NETWORK, "scorer")]
    return _claim(
        "Learning beats all four baselines, and by more above a load of 0.65 (Fig. 8)",
        "lower than each; we compare slowdown, the paper's objective, at a load of 1.28",
        [*against_all(peak[NETWORK]), growth],
        [
            Reading("As printed", against_all(results["printed"][NETWORK])),
            Reading("In mean delay, which the paper plots", against_all(peak[NETWORK], "delay_s")),
            Reading("With our scorer in place of the paper's network", against_all(peak["scorer"])),
        ],
        f"Against the strongest rule, {rule.name}: {against_rule[0]}, and for our scorer {against_rule[1]}.",
    )


def _greedy_leads(results: Results) -> Claim:
    def checks(greedy: str) -> list[Check]:
        found = []
        for load in BUSY_LOADS:
            burst = results[f"burst-{load}"]
            rival = lowest((burst[name] for name in BASELINES if name != "greedy"), "delay_s")
            gap = change(burst[greedy], rival, "delay_s")
            found.append(Check(f"against {rival.name} at {load}", gap, "%", below=0))
        return found

    return _claim(
        "Greedy has the least mean delay of the four baselines above a load of 0.6 (Fig. 8)",
        "below the best of the other three",
        checks("greedy"),
        [Reading("With Greedy read as least slack, not earliest deadline", checks("least-slack"))],
    )


def _holding_back(results: Results) -> Claim:
    def checks(policy: str) -> list[Check]:
        gap = change(results[_PEAK_BURST][policy], results["no-holding"][policy], "slowdown")
        return [Check("slowdown against the same policy forbidden to wait", gap, "%", below=0)]

    return _claim(
        "The learner gains by holding room for short packets",
        "the stated cause of its gain; no figure is given",
        checks(NETWORK),
        [Reading("With the tuned rule in place of the learner", checks("tuned"))],
    )


def _levelling_off(results: Results) -> Claim:
    def cost(key: str, start: float, end: float) -> Floats:
        by_seed: Floats = -stretch(results[key][NETWORK], "mean_reward", start, end).mean(axis=1)
        return by_seed

    def gain_to_come(key: str) -> Floats:
        first, early, last = (cost(key, *span) for span in ((0, 0.02), (0.02, 0.25), (0.8, 1)))
        return (early - last) / (first - last)

    long, updates = f"long-{PEAK}", updates_of(results[f"long-{PEAK}"])
    label = f"cost in updates {updates // 10:,} to {updates * 3 // 20:,} against that at the end of {updates:,}"
    sooner = points(over_seeds(gain_to_come("burst-0.86") - gain_to_come(_PEAK_BURST)))
    return _claim(
        "The reward levels off within 1,000 to 1,500 updates, and sooner at a lower load (Fig. 6)",
        "flat from 1,000 to 1,500 updates on",
        [
            Check(label, over_seeds(cost(long, 0.1, 0.15) / cost(long, 0.8, 1) - 1), "%", below=TOLERANCE),
            Check("gain still to come at 0.86 minus that at 1.28", sooner, "points", below=0),
        ],
        remark="The cost is minus the reward. The gain still to come is a share of the whole gain, averaged over the "
        "first quarter of training.",
    )


def _diminishing(results: Results) -> Claim:
    brief, short, long = (results[f"{kind}-{PEAK}"] for kind in ("brief", "short", "long"))
    checks, savings = [], []
    for less, more, printed_s in ((brief, short, 78e-6), (short, long, 24e-6)):
        savings.append(difference(less[NETWORK], more[NETWORK], "delay_s"))
        checks += gain(f"saved from {updates_of(less):,} to {updates_of(more):,} updates", savings[-1], "s", printed_s)
    return _claim(
        "At a load of 1.28, more training saves less and less delay (Fig. 9)",
        "78 \u00b5s from 500 to 1,000 updates, then 24 \u00b5s from 1,000 to 10,000",
        [*checks, Check("the first saving minus the second", excess(*savings), "s", above=0)],
        remark="Each length is a training run of its own, tested on unseen bursts.",
    )


def _loss_at_3_ms(results: Results) -> Claim:
    checks = []
    for load in BUSY_LOADS[1:]:
        steady = results[f"steady3-{load}"]
        rival = lowest((steady[name] for name in BASELINES if name != "greedy"), "loss")
        for name in ("greedy", NETWORK):
            gap = points(difference(steady[name], rival, "loss"))
            checks.append(Check(f"{name} minus {rival.name} at {load}", gap, "points", below=0))
    return _claim(
        "With a deadline of 3 ms, Greedy and the learner lose the fewest packets (Fig. 10)",
        "below the best of SFF, Tetris and Random",
        checks,
        remark=f"{_strongest(results, f'steady3-{PEAK}', 'loss')} at 1.28, and the learner "
        f"{shown(results[f'steady3-{PEAK}'][NETWORK], 'loss')}.",
    )


def _loss_at_1_ms(results: Results) -> Claim:
    checks = []
    for load in BUSY_LOADS:
        steady = results[f"steady1-{load}"]
        rival = lowest((steady["tetris"], steady["random"]), "loss")
        gap = points(difference(steady["sff"], rival, "loss"))
        checks.append(Check(f"sff minus {rival.name} at {load}", gap, "points", below=0))
    return _claim(
        "With a deadline of 1 ms, SFF loses fewer packets than Tetris and Random (Fig. 11)",
        "below the better of the two",
        checks,
        remark=f"{_strongest(results, f'steady1-{PEAK}', 'loss')} at 1.28, and sff "
        f"{shown(results[f'steady1-{PEAK}']['sff'], 'loss')}.",
    )


def _exits(results: Results) -> Claim:
    learner, step_s = results[_PEAK_BURST][NETWORK], parse_quantity(results[_PEAK_BURST].scenario["step"], "time")
    price = estimate_relative_change(learner.tallies("slowdown.exit1"), learner.tallies("slowdown.exit4"))
    deepest_s = learner.estimates["decision_cost_s.exit4"].mean
    return _claim(
        "Early exits save time that is needed, at little cost in quality",
        "argued, and not measured",
        [
            Check("slowdown by the first exit against the last", price, "%", below=_NEARLY_AS_GOOD),
            Check("share of a step that the whole network takes", Estimate(*[deepest_s / step_s] * 3), "%", above=1),
        ],
        remark="Times come from the scenario's table of layer costs. A slower processor would need the exits.",
    )
