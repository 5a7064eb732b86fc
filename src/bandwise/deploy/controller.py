"""An exported slicing policy at run time. This file and all that it imports need only NumPy and onnxruntime."""

import functools
import math
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import numpy as np

from bandwise.contract.actions import Shares
from bandwise.core.arrays import Array, Floats, Ints
from bandwise.core.errors import InputError, suggest
from bandwise.deploy import ratios
from bandwise.deploy.effects import Effects
from bandwise.deploy.folder import damaged, open_graph, read_description
from bandwise.deploy.measurements import BadReport, Reader, log, parsed, shown
from bandwise.deploy.ratios import SRSRAN_CELL, TEST_PLMN, Cell, Quota, Quotas, check_quotas
from bandwise.deploy.targets import FORMATS, HOLD_REPORTS, require_deployable
from bandwise.problems.slicing.control.demand import DemandController
from bandwise.problems.slicing.control.protection import protected, unprotected
from bandwise.problems.slicing.control.rules import Controller as Policy
from bandwise.problems.slicing.control.rules import Tuned
from bandwise.problems.slicing.quotas import moved, quota_ratios
from bandwise.problems.slicing.reports import FIELDS, GRANTED, from_standard, smoothed
from bandwise.problems.slicing.stacks import STACKS

Source = Literal["policy", "guard", "hold", "fallback"]
_GUARDS_REASON = "the traffic is unlike that of training, or the learner has lately done worse"
_MOST_LAG_STEPS = 1000
_REMEMBERED_GRANTS = 256


class Decision(NamedTuple):
    """The answer to one report."""

    quotas: Quotas
    """By slice. They always keep the rules of TS 28.541."""
    source: Source
    reason: str
    """Why the policy did not decide, if it did not."""
    message: Any
    """The quotas in the controller's format, as JSON values."""


class _Grant(NamedTuple):
    """Checked quotas, and their minimums and maximums in PRBs."""

    quotas: Quotas
    prbs: list[int]
    most_prbs: list[int]


class Controller:
    """Answers every report on one cell, good or bad, with valid quotas. Call it from one thread at a time.

    A bad report is answered with the last quotas, `hold` times in a row at most, and then with the fallback's.
    Reasons go to the logger "bandwise.control". `users` maps UEs to slices, and `snssai` slices to "SST" or "SST:SD".
    `target` is the stack whose reports it reads, and `max_move` the points by which a minimum may move in a step.
    """

    def __init__(
        self,
        folder: str | Path,
        *,
        format: str = "rrm",
        target: str | None = None,
        hold: int = HOLD_REPORTS,
        users: Mapping[Any, str] | None = None,
        plmn: str = TEST_PLMN,
        cell: str = SRSRAN_CELL,
        snssai: Mapping[str, str] | None = None,
        max_move: int | None = None,
    ) -> None:
        if format not in FORMATS:
            raise InputError(f'"{format}" is not a format. {suggest(format, FORMATS)}')
        if hold < 0:
            raise InputError(f"--hold is {hold}. Give a number of reports, 0 or more.")
        if max_move is not None and not 1 <= max_move <= 100:
            raise InputError(f"--max-move is {max_move}. Give points of percent, from 1 to 100.")
        self._format, self.hold = format, hold
        description = read_description(Path(folder))
        try:
            self.target = require_deployable(description, target, format)
            self.reader = Reader(description, users or {}, STACKS[self.target])
            self.max_move = max_move or int(description["settings"]["quotas"]["max_move"])
            self._load(Path(folder), description["settings"])
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise damaged(Path(folder), error) from error
        self.cell = Cell.named(self.slices, plmn, cell, snssai or {})
        self.effects, self.checks_effects = Effects(self.slices, self.reader.carrier), True
        self.floors = dict(zip(self.slices, self._shares.least.tolist(), strict=True))
        self.fallback = self._fallback.quotas
        if self.target == "oai":
            log.warning("Mainline OAI takes no slice quotas. These are for a fork that does.")
        self._count = self._bad_in_a_row = 0
        self._newest_s = self._last_s = -math.inf
        self._last = Decision(self._fallback.quotas, "policy", "", None)

    def _load(self, folder: Path, settings: Mapping[str, Any]) -> None:
        self.slices: tuple[str, ...] = tuple(settings["slices"])
        self.step_s = float(settings["step_s"])
        self._share_prbs = np.array(settings["share_blocks"], np.int64)
        self._shares = Shares(self.slices, 100, np.array(settings["least"]), np.array(settings["most"]))
        rule, caps = settings["quotas"], np.array(settings["caps_percent"])
        self._ratios = functools.partial(
            quota_ratios, dedicated=rule["dedicated"], headroom=rule["headroom"], caps=caps
        )
        self._smoothing = float(settings["smoothing"])
        self._grant = functools.lru_cache(_REMEMBERED_GRANTS)(self._checked)
        self._fallback = self._sent = self._grant(tuple(settings["fallback_shares"]))
        # A report tells of the decision made this many reports before it. At first, none is in force.
        lag = 1 + settings["report_age_steps"] + settings["actuation_delay_steps"]
        self._on_the_way: deque[_Grant | None] = deque([None] * min(lag, _MOST_LAG_STEPS), lag)
        self._new_policy = _policy_maker(folder, settings, self._shares)
        self._start_afresh()
        # One trial proves that the arrays fit this code, and pays for the slow first call.
        self._policy.decide(np.ones((1, len(self.slices), len(FIELDS))))
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._policy = self._new_policy()
        self._smoothed: Floats | None = None

    def decide(self, report: Mapping[str, Any] | str | bytes | BadReport | None) -> Decision:
        """Answer a report, given as a mapping or a line of JSON. Give None when one fails to come."""
        self._count += 1
        time_s: float | None = None
        source: Source
        try:
            time_s, content = parsed(report)
            self._require_fresh(time_s)
            self._sent, self._bad_in_a_row = self._play(time_s, self.reader.read(content)), 0
            guarded = isinstance(inner := unprotected(self._policy), DemandController) and inner.handed_over[0]
            source, reason = ("guard", _GUARDS_REASON) if guarded else ("policy", "")
        except BadReport as bad:
            self._bad_in_a_row += 1
            has_decided = self._bad_in_a_row < self._count
            source, reason = "hold" if has_decided and self._bad_in_a_row <= self.hold else "fallback", str(bad)
            self._sent = self._fallback if source == "fallback" else self._sent
        self._on_the_way.append(self._sent)
        decision = Decision(self._sent.quotas, source, reason, None)
        self._announce(decision)
        self._last = Decision(decision.quotas, source, reason, self._message(decision, time_s))
        return self._last

    def _announce(self, decision: Decision) -> None:
        """Say when trouble starts, changes and ends. The guard is routine, and is mentioned once."""
        if decision.source == "hold":
            log.warning("Report %d: %s; holding the last quotas.", self._count, decision.reason)
        elif decision.source == "fallback":
            if (self._last.source, self._last.reason) != (decision.source, decision.reason):
                log.warning("Report %d: %s; falling back on the fixed split.", self._count, decision.reason)
        elif self._last.source in ("hold", "fallback"):
            log.warning("Report %d is good again.", self._count)
        if decision.source == "guard":
            self.reader.warn_once(f"The tuned rule decides whenever {_GUARDS_REASON}. --format plain shows when.")

    def _require_fresh(self, time_s: float) -> None:
        """Once holding is over, rising times are believed again: the sender's clock may have been set back."""
        previous_s, self._last_s = self._last_s, time_s
        if time_s <= self._newest_s and not (self._bad_in_a_row > self.hold and time_s > previous_s):
            raise BadReport(f"it is stale, being no later than the report of time {self._newest_s:.15g}")

    def _play(self, time_s: float, fields: Floats) -> _Grant:
        steps, self._newest_s = (time_s - self._newest_s) / self.step_s, time_s
        if math.isfinite(steps):
            self._allow_for(steps)
        fields[:, GRANTED] = self._on_the_way[0].prbs if self._on_the_way[0] else 0
        self._confirm_effect(fields)
        seen = from_standard(fields)
        if self._smoothing and self._smoothed is not None:
            seen = smoothed(self._smoothed, seen, self._smoothing)
        self._smoothed = seen
        shares = self._policy.decide(seen[None])[0]
        if self._count > 1 and self.max_move < 100:
            shares = moved(np.array([each.minimum for each in self._sent.quotas.values()]), shares, self.max_move)
        try:
            return self._grant(tuple(shares.tolist()))
        except ValueError as fault:
            self._start_afresh()
            raise BadReport(f"the policy's answer to it is infeasible: {fault}") from None

    def _allow_for(self, steps: float) -> None:
        """Catch up with the steps since the last good report. After an outage, what was remembered is out of date."""
        if self._bad_in_a_row > self.hold:
            self._start_afresh()
        if not self._bad_in_a_row and not 0.5 < steps < 1.5:
            self.reader.warn_once(f"Reports are not {self.step_s:g} s apart, as they were in training.")
        skipped = round(min(steps, len(self._on_the_way))) - 1 - self._bad_in_a_row
        self._on_the_way.extend([self._sent] * max(skipped, 0))

    def _confirm_effect(self, fields: Floats) -> None:
        """A gNB may be quicker than the delay of training, so the loosest of the quotas on their way counts."""
        grants = [each for each in self._on_the_way if each]
        if self.checks_effects and len(grants) == len(self._on_the_way):
            least = map(min, zip(*(each.prbs for each in grants), strict=True))
            most = map(max, zip(*(each.most_prbs for each in grants), strict=True))
            self.effects.update(fields, least, most)
            for name in self.effects.ignored:
                self.reader.warn_once(
                    f"Slice {shown(name)} breaks its quota. Are the quotas being applied? Check --plmn and --snssai."
                )

    def _checked(self, shares: tuple[int, ...]) -> _Grant:
        """The quotas for these shares. Raises `ValueError` if they break a rule."""
        minimums = np.array(shares, np.int64)
        if fault := self._shares.fault(minimums, minimums > 0):
            raise ValueError(fault)
        percent = self._ratios(minimums)
        quotas = dict(zip(self.slices, map(Quota._make, percent.T.tolist()), strict=True))
        check_quotas(quotas)
        prbs = self._share_prbs[percent]
        if ((percent > 0) & (prbs == 0)).any():
            self.reader.warn_once("A dedicated ratio is above 0 but under one PRB, so it sets nothing aside.")
        return _Grant(MappingProxyType(quotas), *prbs[1:].tolist())

    def _message(self, decision: Decision, time_s: float | None) -> Any:
        if self._format == "plain":
            quotas = {name: quota._asdict() for name, quota in decision.quotas.items()}
            return {"time": time_s, "quotas": quotas, "source": decision.source, "reason": decision.reason}
        if self._format == "ccc":
            return ratios.ccc_message(self.cell, decision.quotas, self._last.quotas)
        return (ratios.rc_tree if self._format == "rc" else ratios.rrm_policy_ratios)(self.cell, decision.quotas)


class _FlatGraph(NamedTuple):
    """A policy that lies wholly in its graph."""

    graph: Callable[..., Array]
    fields: Ints

    def decide(self, reports: Floats) -> Ints:
        return self.graph(reports=reports.take(self.fields, axis=-1))


def _policy_maker(folder: Path, settings: Mapping[str, Any], shares: Shares) -> Callable[[], Policy]:
    """The evaluated controllers themselves, with onnxruntime in place of the stored network."""
    arrays = {name: np.array(values) for name, values in settings["arrays"].items()}
    prbs, priorities, kind = np.array(settings["share_blocks"]), np.array(settings["priorities"]), settings["kind"]
    if kind == "tuned":
        return lambda: protected(Tuned(shares, arrays["line"], arrays.get("forecast")), arrays, shares, prbs)
    graph = open_graph(folder)
    if kind == "flat":
        return lambda: _FlatGraph(graph, arrays["fields"])
    inner = functools.partial(
        DemandController, arrays, lambda signals: graph(signals=signals), shares, prbs, priorities, settings["guard"]
    )
    return lambda: protected(inner(), arrays, shares, prbs)
