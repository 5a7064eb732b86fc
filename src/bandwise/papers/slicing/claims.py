"""The slicing paper's claims."""

import functools

from bandwise.evaluate.display import estimate_text
from bandwise.evaluate.entries import Entry
from bandwise.papers.claims import TOLERANCE, Check, Claim, Reading, about, gain
from bandwise.papers.measures import change, over_seeds, rules_of, shown, stretch
from bandwise.papers.paper import Results
from bandwise.papers.slicing.experiments import DUELING, OTHER_WIDTHS, RIVALS

_claim = functools.partial(Claim, "slicing")
_QOE_TARGET = 0.98
_QOES = {"qoe.embb": "eMBB QoE", "qoe.urllc": "URLLC QoE"}


def claims(results: Results) -> list[Claim]:
    """In the paper's order."""
    return [each(results) for each in (_convergence, _learners, _borrowing, _clipping, _prb_widths)]


def _levels(learner: Entry) -> list[Check]:
    return [
        about("spectral efficiency", learner.estimates["spectral_efficiency"], "bit/s/Hz", 430),
        about("utility", learner.estimates["utility"], "", 8.3),
        *(Check(label, learner.estimates[name], "%", above=_QOE_TARGET) for name, label in _QOES.items()),
    ]


def _convergence(results: Results) -> Claim:
    learner, rule = results["learners"][DUELING], rules_of(results["learners"])[0]
    steps = results["learners"].scenario["training"]["steps"]
    early, late = (stretch(learner, "utility", *span).mean(axis=1) for span in ((0.4, 0.5), (0.8, 1)))
    label = f"utility in steps {0.4 * steps:,.0f} to {0.5 * steps:,.0f} against its final level"
    return _claim(
        "Dueling DQN converges to a high spectral efficiency and utility, and serves both slices (Figs. 3 to 6)",
        "about 430 bit/s/Hz, a utility of 8.3 and both QoEs near 1, after about 2,000 steps",
        [*_levels(learner), Check(label, over_seeds(early / late - 1), "%", -TOLERANCE, TOLERANCE)],
        [
            Reading("As printed", _levels(results["printed"][DUELING])),
            Reading("With only the printed deadline of 1 ms", _levels(results["printed-deadline"][DUELING])),
        ],
        f"The strongest rule, {rule.name}, has a utility of {shown(rule, 'utility')} and a URLLC QoE of "
        f"{shown(rule, 'qoe.urllc')}. When a learner converges depends on its exploration, whose length we chose.",
    )


def _learners(results: Results) -> Claim:
    contest = results["learners"]
    dueling, rule, tested, training = contest[DUELING], rules_of(contest)[0], [], []
    for name, printed in zip(RIVALS, (0.11, 0.08, 0.02), strict=True):
        tested += gain(f"against {name}", change(dueling, contest[name], "utility"), "%", printed)
        ours, theirs = (stretch(each, "utility", 0.5, 1).mean(axis=1) for each in (dueling, contest[name]))
        training += gain(f"against {name}", over_seeds(ours / theirs - 1), "%", printed)
    against_rule = estimate_text(change(dueling, rule, "utility"), "%")
    return _claim(
        "Dueling DQN has a higher utility than Q-learning, DQN and Double DQN (Fig. 6)",
        "by 11%, 8% and 2%",
        tested,
        [Reading("On the second half of the training curves, which the paper plots", training)],
        f"Against the strongest rule, {rule.name}: {against_rule}. The traffic is steady, so a fixed split suits it.",
    )


def _borrowing(results: Results) -> Claim:
    def gains(policy: str) -> list[Check]:
        on, off = results["learners"][policy], results["no-borrowing"][policy]
        return [
            *gain("URLLC QoE", change(on, off, "qoe.urllc"), "%", 0.03),
            *gain("spectral efficiency", change(on, off, "spectral_efficiency"), "%", 0.045),
            *gain("utility", change(on, off, "utility"), "%", 0.07),
        ]

    return _claim(
        "Letting URLLC borrow PRBs raises its QoE, the spectral efficiency and the utility (Figs. 7 to 10)",
        "by 3%, 4.5% and 7%",
        gains(DUELING),
        [Reading("With the best fixed split in place of the learner", gains("static"))],
    )


def _clipping(results: Results) -> Claim:
    clipped, plain = results["learners"][DUELING], results["unclipped"][DUELING]
    checks = []
    for label, column in (("utility", "utility"), ("URLLC QoE", "qoe.urllc")):
        ours, theirs = (stretch(each, column, 0.5, 1).std(axis=1) for each in (clipped, plain))
        checks.append(Check(f"spread of {label}, clipped minus unclipped", over_seeds(ours - theirs), "", below=0))
    return _claim(
        "Clipping the reward steadies training",
        "steadier than with the utility as the reward; no figure is given",
        checks,
        remark="The spread is the standard deviation over the second half of training. On unseen traffic, URLLC QoE is "
        f"{shown(clipped, 'qoe.urllc')} with clipping and {shown(plain, 'qoe.urllc')} without, and the utility is "
        f"{shown(clipped, 'utility')} and {shown(plain, 'utility')}.",
    )


def _prb_widths(results: Results) -> Claim:
    def gains(policy: str) -> list[Check]:
        checks = []
        for key, width in OTHER_WIDTHS.items():
            chosen, other = results["learners"][policy], results[key][policy]
            worst, name = min((each.estimates[name].mean, name) for each in (chosen, other) for name in _QOES)
            metric, label = (name, _QOES[name]) if worst < _QOE_TARGET else ("utility", "utility")
            checks.append(Check(f"{label} against {width}", change(chosen, other, metric), "%", above=0))
        return checks

    return _claim(
        "A PRB of 0.1 MHz is better than one of 0.09, 0.2 or 0.4 MHz (Figs. 11 to 14)",
        "best overall; no figure is given",
        gains(DUELING),
        [Reading("With the best fixed split in place of the learner", gains("static"))],
        "Where either PRB width leaves a slice's QoE under 98%, that QoE decides. Otherwise the utility does.",
    )
