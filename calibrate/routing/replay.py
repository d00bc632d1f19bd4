"""The queue, run on items whose labels are known. A label is revealed only when its item is served."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from annotations import schedule
from annotations.scales import Scale
from calibrate.routing import learner, priorities
from calibrate.routing.evidence import Evidence, Verdicts
from calibrate.routing.learner import Learner
from calibrate.stats import agreement, estimator
from calibrate.stats.agreement import Floats
from calibrate.stats.estimator import MISSING, Counts
from calibrate.stats.resampling import Bools, Ints
from calibrate.stats.sample import NEVER, History, Sample, select

_FIRST_LOOK, _LOOK_GROWTH = 200, 1.25


@dataclass(frozen=True)
class Case:
    """The items that have a settled human label."""

    evidence: Evidence
    rows: Ints  # Their positions in `evidence`, whose other items still inform the learner's columns.
    truth: Ints

    @property
    def scale(self) -> Scale:
        return self.evidence.scale

    @cached_property
    def said(self) -> Verdicts:
        return self.evidence.pooled[self.rows]

    @cached_property
    def learner(self) -> Learner:
        return Learner.of(self.evidence)[self.rows]


class Replay:
    """One run. `audit_share` None follows the default rule."""

    def __init__(self, case: Case, strategy: str, audit_share: float | None, u: Floats, v: Floats) -> None:
        self.case, self.strategy, self.audit_share, self.u, self.v = case, strategy, audit_share, u, v
        self.turn, self.claim = np.full((2, len(u)), NEVER)
        self.revealed = np.full(len(u), MISSING)
        self.served: list[int] = []
        self._fitted_at, self._claims, self._next_look, self._precise = 0, 0, _FIRST_LOOK, False
        self._fresh_by_u = (item for item in np.argsort(u).tolist() if self.turn[item] == NEVER)
        by_entropy = priorities.by_entropy(case.said.entropy, case.said.gap)
        self._order(np.zeros(len(u)) if strategy == "random" else by_entropy)

    @classmethod
    def seeded(cls, case: Case, strategy: str, audit_share: float | None, seed: int) -> "Replay":
        return cls(case, strategy, audit_share, *np.random.default_rng(seed).random((2, len(case.truth))))

    def _order(self, priority: Floats) -> None:
        order = np.lexsort((self.v, -priority))
        self._priority, self._unclaimed = priority, order[self.claim[order] == NEVER][::-1].tolist()

    def _walk(self) -> Iterator[tuple[int, bool]]:
        while self._unclaimed:
            item = self._unclaimed.pop()
            yield item, self.turn[item] == NEVER

    def until(self, labels: int) -> "Replay":
        """Serves items until this many have been labelled in all."""
        for turn in range(len(self.served) + 1, min(labels, len(self.u)) + 1):
            share = self.audit_share
            if share is None:
                flat = self._priority[self._unclaimed[0]] == self._priority[self._unclaimed[-1]]
                share = schedule.default_share(precise=self._precise, flat=flat)
            pick = schedule.pick(turn, share, self._fresh_by_u, self._walk())
            assert pick, "a fresh item is left, and fresh items are unclaimed"
            self.claim[pick.claims] = self.turn[pick.item] = turn
            self.revealed[pick.item] = self.case.truth[pick.item]
            self.served.append(pick.item)
            self._claims += len(pick.claims)
            self._route(turn)
        return self

    def _route(self, turn: int) -> None:
        """What the worker does between labels."""
        if self.strategy == "learned" and learner.due(self._fitted_at, turn, self._claims):
            self._fitted_at = turn
            self._order(self.case.learner.expected_errors(self.revealed, self.claim != NEVER))
        if self.audit_share is None and not self._precise and turn >= self._next_look:
            self._next_look = int(turn * _LOOK_GROWTH)
            found = estimator.estimate(self.counts(), {"accuracy": agreement.accuracy})["accuracy"]
            self._precise = found.high - found.low <= priorities.PRECISE_WIDTH

    @property
    def labelled(self) -> Bools:
        return self.turn != NEVER

    @property
    def audited(self) -> Bools:
        return self.labelled & (self.claim == NEVER)

    def sample(self) -> Sample:
        same, question = np.zeros(len(self.u), dtype=np.int64), self.case.evidence.facts.question[self.case.rows]
        return select(History(same, same, question, self.u, self.turn, self.claim, self.labelled, same > 0, same))

    def counts(self, verdict: Ints | None = None) -> Counts:
        verdict, scale = self.case.said.verdict if verdict is None else verdict, self.case.scale
        return estimator.tally(self.sample(), verdict, self.revealed, len(scale), scale.is_ordered)

    def delivered(self) -> Ints:
        """Each item's verdict, were it left unlabelled."""
        if self.strategy == "learned" and (found := self.case.learner.corrections(self.revealed, self.audited)).applied:
            return found.predicted
        return self.case.said.verdict

    def hybrid_accuracy(self, delivered: Ints | None = None) -> float:
        """The true accuracy of the final verdicts."""
        delivered = self.delivered() if delivered is None else delivered
        return float((self.labelled | (delivered == self.case.truth)).mean())
