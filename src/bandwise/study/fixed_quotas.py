"""Whether a comparison's fixed quotas are as good as its controllers, and those quotas as the gNB takes them."""

import numpy as np

from bandwise.deploy.ocudu.quotas import slicing_yaml
from bandwise.deploy.ratios import SRSRAN_CELL, TEST_PLMN, Cell, Quota
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.display import estimate_text, metric_of
from bandwise.evaluate.verdict import result_of, role_rank
from bandwise.problems.loading import stored_scenario
from bandwise.problems.slicing.methods import METHODS
from bandwise.problems.slicing.quotas import quota_ratios
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.study.candidates import OWN_SCHEDULER

_FIXED = ("static", "equal", "gnb")


def fixed_quotas(comparison: Comparison) -> str | None:
    """A few sentences and any YAML; or None where there are no quotas, or a controller is clearly better."""
    contestants = [each for each in comparison.ranking if not role_rank(each.role)]
    unmoved = {*_FIXED, *(name for name, each in METHODS.items() if each.in_the_slot)}
    moving = [each for each in contestants if each.method not in unmoved and each.summary != OWN_SCHEDULER]
    fixed = next((each for each in contestants if each.method == "static" and "split" in each.models[0].arrays), None)
    if not (comparison.scenario.get("quotas") and fixed and moving):
        return None
    best, headline = moving[0], comparison.columns[0]
    gap, metric = comparison.difference(best.name, fixed.name), metric_of(comparison.metrics, headline)
    unsafe = fixed.name in comparison.failing and best.name not in comparison.failing
    if unsafe or np.isnan(gap.low) or result_of(gap, metric.better == "higher") == "better":
        return None
    scenario = stored_scenario(comparison.scenario)
    assert isinstance(scenario, SlicingScenario)
    quotas, difference = quotas_of(scenario, fixed.models[0].arrays["split"]), estimate_text(gap, metric.unit)
    sentence = (
        f"Fixed quotas are as good as a controller here, as far as this test shows: {best.name} differs from them by "
        f"{difference.replace('%', ' points')}."
    )
    if scenario.on_srsran:
        return f"{sentence} For the gNB's settings, with your own SSTs and SDs:\n\n{as_yaml(scenario, quotas)}"
    listed = ", ".join(f"{name} {each.minimum} to {each.maximum}%" for name, each in quotas.items())
    return (
        f'{sentence} They are {listed}. With quotas.target = "srsran" they are fitted to its rule, and given as YAML.'
    )


def quotas_of(scenario: SlicingScenario, split: np.ndarray) -> dict[str, Quota]:
    """Those of a split, which may also hold caps."""
    assert scenario.quotas
    count = len(scenario.slices)
    ratios = quota_ratios(
        split[:count], scenario.quotas.dedicated, scenario.quotas.headroom * scenario.lends, scenario.caps
    )
    ratios[2] = split[count:] if len(split) > count else ratios[2]
    return dict(zip(scenario.slices, map(Quota._make, ratios.T.tolist()), strict=True))


def as_yaml(scenario: SlicingScenario, quotas: dict[str, Quota]) -> str:
    """With the identities that `control` takes by default."""
    levels = sorted({each.precedence for each in scenario.slices.values()})
    priorities = {name: levels.index(each.precedence) for name, each in scenario.slices.items()}
    return slicing_yaml(Cell.named(list(quotas), TEST_PLMN, SRSRAN_CELL, {}), quotas, priorities)
