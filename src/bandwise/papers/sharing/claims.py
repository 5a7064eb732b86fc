"""The sharing paper's claims. Unless a check says otherwise, it scores the second half of the run."""

import functools

from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.display import estimate_text
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.statistics import Estimate, estimate_relative_change
from bandwise.papers.claims import Check, Claim, Reading, gain
from bandwise.papers.measures import change, difference, points, rules_of, shown
from bandwise.papers.paper import Results
from bandwise.papers.sharing.experiments import LEARNER, OPERATORS, RATES, during

_claim = functools.partial(Claim, "sharing")
_PRINTED_CUTS = dict(zip(RATES, (-0.41, -0.51, -0.13), strict=True))
_LIGHT, _MIDDLE, _HEAVY = RATES
_FLAT = 0.1
_SAME_USAGE_POINTS = 0.5
_SAME_THROUGHPUT = -0.01
_UPT_GAIN = 1.5


def claims(results: Results) -> list[Claim]:
    """The headline first, then in the paper's order."""
    return [each(results) for each in (_cuts, _trends, _usage, _upt, _drops, _throughput, _unequal)]


def _against_fixed(comparison: Comparison, metric: str, policy: str = LEARNER) -> Estimate:
    return change(comparison[policy], comparison["fixed"], metric)


def _points_over_fixed(results: Results, rate: float, metric: str) -> Estimate:
    return points(difference(results[f"rate-{rate}"][LEARNER], results[f"rate-{rate}"]["fixed"], metric))


def _strongest(results: Results, metric: str) -> str:
    rule = rules_of(results[f"rate-{_HEAVY}"])[0].name
    changes = [estimate_text(_against_fixed(results[f"rate-{rate}"], metric, rule), "%") for rate in RATES]
    return f"The strongest rule, {rule}, changes it by {changes[0]}, {changes[1]} and {changes[2]}."


def _cuts(results: Results) -> Claim:
    def checks(kind: str, metric: str) -> list[Check]:
        return [
            check
            for rate, printed in _PRINTED_CUTS.items()
            for check in gain(f"change at {rate}", _against_fixed(results[f"{kind}-{rate}"], metric), "%", printed)
        ]

    per_ue = gain(f"change at {_MIDDLE}", _against_fixed(results["per-user"], "delay_s"), "%", _PRINTED_CUTS[_MIDDLE])
    lend = estimate_text(change(results[f"rate-{_HEAVY}"][LEARNER], results[f"rate-{_HEAVY}"]["lend"], "delay_s"), "%")
    return _claim(
        "Sharing by the learner cuts the delay, compared with fixed bands (Fig. 10)",
        "by about 41%, 51% and 13% at 0.1, 0.667 and 1.0 files a second",
        checks("rate", "delay_s"),
        [
            Reading("As printed, with no cap on the rate", checks("uncapped", "delay_s")),
            Reading("Over the whole run, training included", checks("rate", during("delay_s", "whole"))),
            Reading("With arrival rates read as those of each UE", per_ue),
        ],
        f"{_strongest(results, 'delay_s')} Against lend, a simple rule, the learner's delay at 1.0 differs by {lend}. "
        "The checks ask how deep each cut is, and not which is deepest.",
    )


def _late_against_early(entry: Entry) -> Estimate:
    return estimate_relative_change(entry.tallies("delay_s"), entry.tallies(during("delay_s", 0)))


def _trends(results: Results) -> Claim:
    light, middle, heavy = (results[f"rate-{rate}"] for rate in RATES)
    return _claim(
        "Delay grows with the arrival rate, falls as the learner trains, and stays flat on fixed bands (Fig. 5)",
        "these three trends",
        [
            Check("0.667 against 0.1", change(middle[LEARNER], light[LEARNER], "delay_s"), "%", above=0),
            Check("1.0 against 0.667", change(heavy[LEARNER], middle[LEARNER], "delay_s"), "%", above=0),
            Check("the learner at 1.0, late against early", _late_against_early(heavy[LEARNER]), "%", below=0),
            Check("fixed at 1.0, late against early", _late_against_early(heavy["fixed"]), "%", -_FLAT, _FLAT),
        ],
        remark="Early is the first tenth of the run, and late is its second half.",
    )


def _usage(results: Results) -> Claim:
    light, heavy = (_points_over_fixed(results, rate, "usage") for rate in (_LIGHT, _HEAVY))
    return _claim(
        "The learner uses as much spectrum as fixed bands at a low arrival rate, and more at a high one (Fig. 6)",
        "about equal at 0.1, and higher at 1.0",
        [
            Check("change at 0.1", light, "points", -_SAME_USAGE_POINTS, _SAME_USAGE_POINTS),
            Check("change at 1.0", heavy, "points", above=0),
        ],
        remark="More usage is no merit in itself: interference also raises it.",
    )


def _upt(results: Results) -> Claim:
    return _claim(
        "The learner raises user-perceived throughput (Fig. 7)",
        "a clear gain; we ask for 2.5 times that of fixed bands, a rise of 150%",
        [
            Check(f"change at {rate}", _against_fixed(results[f"rate-{rate}"], "upt_bps"), "%", above=least)
            for rate in RATES
            for least in (0, _UPT_GAIN)
        ],
        remark=_strongest(results, "upt_bps"),
    )


def _drops(results: Results) -> Claim:
    def checks(metric: str) -> list[Check]:
        return [
            Check("change at 0.1", _points_over_fixed(results, _LIGHT, metric), "points", above=0),
            Check("change at 1.0", _points_over_fixed(results, _HEAVY, metric), "points", below=0),
        ]

    return _claim(
        "The learner drops more files than fixed bands at a low arrival rate, and fewer at a high one (Fig. 8)",
        "slightly more at 0.1 because of training, and fewer at 1.0; we check the direction, over the whole run",
        checks(during("drop", "whole")),
        [Reading("Once trained", checks("drop"))],
    )


def _throughput(results: Results) -> Claim:
    return _claim(
        "The learner's sum throughput is the same as that of fixed bands, or better (Fig. 9)",
        "the same or better; we allow 1% less",
        [
            Check(
                f"change at {rate}",
                _against_fixed(results[f"rate-{rate}"], "throughput_bps"),
                "%",
                above=_SAME_THROUGHPUT,
            )
            for rate in RATES
        ],
        remark="No policy can deliver more than is offered, so there is little to gain.",
    )


def _unequal(results: Results) -> Claim:
    unequal, stress, checks = results["unequal"], results["stress"], []
    for name in OPERATORS:
        delay, upt, sent = (
            _against_fixed(unequal, f"{each}.{name}") for each in ("delay_s", "upt_bps", "throughput_bps")
        )
        checks += [
            Check(f"delay of {name}", delay, "%", below=0),
            Check(f"UPT of {name}", upt, "%", above=0),
            Check(f"throughput of {name}", sent, "%", above=_SAME_THROUGHPUT),
        ]
    return _claim(
        "With unequal arrival rates, every operator gains (Fig. 11)",
        "a gain for each; the rates are not given, so we try 0.1, 0.667 and 1.0, then 0.1, 2 and 2",
        [*checks, Check("delay of a at 0.1, 2 and 2", _against_fixed(stress, "delay_s.a"), "%", below=0)],
        remark=f"In that last case, the learner makes {shown(stress[LEARNER], 'harmed')} of all files end later than "
        f"with no sharing. The protected rule makes {shown(stress['protected'], 'harmed')} do so, and changes the "
        f"delay of a by {estimate_text(_against_fixed(stress, 'delay_s.a', 'protected'), '%')}.",
    )
