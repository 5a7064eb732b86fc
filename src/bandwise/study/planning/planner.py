"""The public function `plan`."""

from pathlib import Path
from typing import Literal

from bandwise.core.cores import using_jobs
from bandwise.core.errors import InputError
from bandwise.core.progress import progress
from bandwise.core.workers import in_threads
from bandwise.evaluate.claiming import claim_folder
from bandwise.problems.loading import ScenarioSource
from bandwise.problems.overrides import Overrides
from bandwise.study.candidates import PolicySource, find_candidates, listed
from bandwise.study.finishing import write_table
from bandwise.study.planning.answers import search_policy
from bandwise.study.planning.describing import described
from bandwise.study.planning.questions import LeastBandwidth, MostTraffic, Question
from bandwise.study.planning.result import Plan, open_plan
from bandwise.study.reporting import ensure_report
from bandwise.study.request import Request, make_request


def plan(
    scenario: ScenarioSource = "slicing",
    policies: PolicySource = (),
    *,
    sla_miss: float = 0.05,
    find: Literal["bandwidth", "traffic"] | None = None,
    overrides: Overrides = (),
    seed: int = 0,
    episodes: int | None = None,
    steps: int | None = None,
    jobs: int | None = None,
    out: str | Path | None = None,
) -> Plan:
    """Find the least bandwidth, or the most traffic, at which each policy meets a goal on unseen traffic.

    `sla_miss` is the share of steps that may miss the SLA or, in the other problems, of packets or files that may be
    lost. `find` is "bandwidth" by default where the problem has one to vary. `policies` are the scenario's learners
    and every baseline by default. The other arguments are those of `run`.
    """
    if not 0 < sla_miss < 1:
        raise InputError(f"--sla-miss is {sla_miss}. Give a share between 0 and 1, such as 0.05 for 5%.")
    request = make_request("plan", scenario, overrides, seed, episodes, steps)
    problem, question = request.problem, _question(request, find)
    named = listed(policies)
    candidates = find_candidates(
        problem, named or [*request.scenario.training.learners, *problem.baselines(request.scenario)]
    )
    command = request.command(
        ("--sla-miss", [sla_miss]),
        ("--find", [find] if find else []),
        ("--policy", [each.name for each in candidates if named]),
    )
    definition = request.definition(candidates) | {"goal": sla_miss, "find": question.metric}
    with using_jobs(jobs), claim_folder(out, request.stem, command, definition) as folder:
        if not folder.finished:
            with progress("Searching, policy by policy", len(candidates)) as advance:
                searches = in_threads(
                    lambda place: search_policy(
                        request, question, candidates[place], sla_miss, folder.part(f"policy{place}"), advance
                    ),
                    range(len(candidates)),
                )
            request.write_scenario(folder)
            folder.finish(
                described(request, question, sla_miss, dict(zip((c.name for c in candidates), searches, strict=True)))
            )
        found = open_plan(folder.path)
        write_table(folder.path / "summary.parquet", found.table())
        ensure_report(folder.path)
        return found


def _question(request: Request, find: str | None) -> Question:
    spectrum = request.problem.spectrum
    if find not in (None, "bandwidth", "traffic"):
        raise InputError(f'--find is "{find}". Give bandwidth or traffic.')
    if find == "bandwidth" and not spectrum:
        raise InputError(f"{request.problem.name} has no single bandwidth to search over. Use --find traffic.")
    if spectrum and find != "traffic":
        return LeastBandwidth(spectrum, request.scenario)
    return MostTraffic(request.problem, request.scenario)
