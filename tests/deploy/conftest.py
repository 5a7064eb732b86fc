import functools
import json
import shutil

import pytest

import bandwise
from bandwise.evaluate.claiming import claim_folder
from bandwise.evaluate.contest import hold_contest
from bandwise.study.candidates import find_candidates
from bandwise.study.request import make_request

TINY = {
    "slicing": {"training.steps": 200, "evaluation.steps": 40},
    "urllc": {"training.updates": 8, "evaluation.steps": 300},
    "sharing": {"training.steps": 4, "training.rounds": 1, "evaluation.steps": 2},
}


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A run folder of some tiny policies, without the baselines and the report that `run` would add."""

    @functools.cache
    def train(name, policies, *overrides):
        settings = {"training.seeds": 1} | TINY[name.partition("-")[0]] | dict(overrides)
        request = make_request("run", name, settings, 0, 2, None)
        candidates = find_candidates(request.problem, policies.split())
        with claim_folder(
            tmp_path_factory.mktemp("run"), name, "bandwise run", request.definition(candidates)
        ) as folder:
            folder.finish(hold_contest(request.problem, request.scenario, candidates, 0, folder).describe())
        return folder.path

    return train


@pytest.fixture(scope="session")
def oran_run(trained):
    return trained("slicing-oran", "demand-model q-table tuned tuned-plus static")


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    return functools.cache(
        lambda run, learner: bandwise.export(run, tmp_path_factory.mktemp("export"), learner=learner)
    )


@pytest.fixture(scope="session")
def oran(oran_run, exported):
    return exported(oran_run, "demand-model")


@pytest.fixture(scope="session")
def srsran_run(trained):
    keys = {"step": "200 ms", "slices.urllc.min_share": 0.2, "quotas.headroom": 30, "quotas.max_move": 3}
    return trained("slicing-srsran", "tuned-plus static", *keys.items())


@pytest.fixture(scope="session")
def srsran(srsran_run, exported):
    return exported(srsran_run, "tuned-plus")


@pytest.fixture
def altered(oran, tmp_path):
    """A copy of the `slicing-oran` export with other settings."""

    def alter(**settings):
        folder = shutil.copytree(oran, tmp_path / "altered", dirs_exist_ok=True)
        description = json.loads((oran / "export.json").read_text())
        description["settings"] |= settings
        (folder / "export.json").write_text(json.dumps(description))
        return folder

    return alter


@pytest.fixture(scope="session")
def report():
    def make(time, embb=(12_000, 13, 30), urllc=(4000, 5, 6)):
        names = ("DRB.UEThpDl", "RRU.PrbUsedDl", "DRB.RlcSduDelayDl")
        rows = {"embb": embb, "urllc": urllc}
        return {"time": time, "slices": {name: dict(zip(names, row, strict=True)) for name, row in rows.items()}}

    return make
