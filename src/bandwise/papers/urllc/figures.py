"""The counterparts of the URLLC paper's Figs. 6 to 11."""

from collections.abc import Iterator

from bandwise.contract.outcome import Metric
from bandwise.evaluate.display import Cell, Measure
from bandwise.evaluate.statistics import Estimate
from bandwise.papers.measures import mean_curve
from bandwise.papers.paper import Results
from bandwise.papers.urllc.experiments import BASELINES, BUSY_LOADS, NETWORK, PEAK, by_load, updates_of
from bandwise.report.chart import Chart
from bandwise.report.charts import Styles, curve_chart, line_chart
from bandwise.report.style import Style, styles_for
from bandwise.report.table import Table

_DRAWN = (NETWORK, "tuned", "scorer", *BASELINES)
_DELAY, _LOSS = Metric("Mean delay", "s"), Metric("Packets lost", "%")
_BLUES = ("#0a2540", "#1c5c9c", "#3f90da", "#9cc6ec")
_LOAD = "Load (offered work over capacity)"
_WHO = "multipath is the paper's learner, scorer is ours, and tuned is our strongest rule."


def figures(results: Results) -> list[Chart | Table]:
    """Training, delay and loss, then the exits."""
    styles = styles_for(_DRAWN)
    delays, slowdowns = (_series(results, "burst", metric) for metric in ("delay_s", "slowdown"))
    meaning = "What the paper's learner is trained to lower: delay over the packet's own length."
    return [
        *_training(results),
        line_chart("urllc-fig8", "Fig. 8: Delay by load", delays, _LOAD, _DELAY, styles, _WHO, mark=1e-3),
        line_chart("urllc-fig8b", "Slowdown by load", slowdowns, _LOAD, Metric("Slowdown"), styles, meaning),
        _by_training_length(results, styles),
        *_losses(results, styles),
        _exit_table(results),
    ]


def _series(results: Results, kind: str, metric: str) -> dict[str, dict[float, Estimate]]:
    found = {
        name: {
            load: each[name].estimates[metric] for load, each in by_load(results, kind).items() if name in each.policies
        }
        for name in _DRAWN
    }
    return {name: points for name, points in found.items() if points}


def _training(results: Results) -> Iterator[Chart]:
    """Every line here is the paper's learner, so all are shades of its blue: the darker, the higher the load."""
    curves = {f"load {load}": [mean_curve(results[f"burst-{load}"][NETWORK])] for load in reversed(BUSY_LOADS)}
    styles = {name: Style(shade, "", "-") for name, shade in zip(curves, _BLUES, strict=True)}
    along, caption = ("update", "Update"), "multipath on fresh training bursts, averaged over training seeds."
    rewards = {"mean_reward": Metric("Mean reward"), "best_reward": Metric("Best reward")}
    best = f"{caption} The best reward is that of each burst's best rollout."
    yield curve_chart("urllc-fig6", "Fig. 6: Reward in training", curves, along, rewards, styles, best)
    yield curve_chart("urllc-fig7", "Fig. 7: Delay in training", curves, along, {"delay_s": _DELAY}, styles, caption)


def _by_training_length(results: Results, styles: Styles) -> Chart:
    series: dict[str, dict[str, Estimate]] = {NETWORK: {}, "tuned": {}, "sff": {}}
    for kind in ("brief", "short", "burst", "long"):
        trained = results[f"{kind}-{PEAK}"]
        for name, points in series.items():
            entry = trained[name] if name == NETWORK else results[f"burst-{PEAK}"][name]
            points[f"{updates_of(trained):,}"] = entry.estimates["delay_s"]
    caption = "On unseen bursts at a load of 1.28. The rules are not trained, and stand here for scale."
    return line_chart("urllc-fig9", "Fig. 9: Delay by length of training", series, "Updates", _DELAY, styles, caption)


def _losses(results: Results, styles: Styles) -> Iterator[Chart]:
    for number, ms in ((10, 3), (11, 1)):
        title, series = f"Fig. {number}: Loss with a deadline of {ms} ms", _series(results, f"steady{ms}", "loss")
        caption = "Steady traffic. multipath and tuned are fitted anew, for loss, at each load."
        yield line_chart(f"urllc-fig{number}", title, series, _LOAD, _LOSS, styles, caption)


def _exit_table(results: Results) -> Table:
    estimates = results[f"burst-{PEAK}"][NETWORK].estimates
    columns = {"slowdown": "", "delay_s": "s", "decision_cost_s": "s"}
    rows: list[list[Cell]] = [
        [str(depth), *(Measure(estimates[f"{name}.exit{depth}"], unit) for name, unit in columns.items())]
        for depth in range(1, 5)
    ]
    headings = ["Exit", "Slowdown", "Mean delay", "Cost of a decision"]
    return Table("urllc-exits", "Each exit of multipath", headings, rows, "On unseen bursts at a load of 1.28.")
