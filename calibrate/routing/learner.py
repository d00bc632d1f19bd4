"""The `learned` strategy on arrays: where the judge is likely to be wrong, and what people would say there."""

from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist

import numpy as np

from calibrate.routing.evidence import ByItem, Evidence
from calibrate.routing.features import design
from calibrate.stats.agreement import Floats
from calibrate.stats.estimator import MISSING
from calibrate.stats.logit import Columns, Logit
from calibrate.stats.resampling import Bools, Ints

FOLDS = 5
MIN_LABELS, MIN_TRIED = 10, 20
"""The labels that it takes to order the queue, and to trust a cross-validation."""
MAX_TRAINING = 10_000
FLAT_LABELS = 60
"""A queue with no uncertainty to follow only audits, and claims nothing. From this many labels it is ordered anyway."""
_GROWTH, _MAX_STEP = 1.2, 1000
_ROWS_AT_ONCE = 50_000


def due(fitted_at: int, labelled: int, claimed: int) -> bool:
    """Whether to reorder the queue, which was last done with `fitted_at` items labelled, or never (0)."""
    if not fitted_at:
        return claimed >= MIN_LABELS or labelled >= FLAT_LABELS
    return labelled >= min(fitted_at * _GROWTH, fitted_at + _MAX_STEP)


@dataclass(frozen=True)
class Corrections:
    """Each item's prediction comes from a model that saw no label on its question."""

    predicted: Ints
    error: Floats  # The chance that people would disagree with the prediction,
    judge_error: Floats  # and with the judge.
    labels: int
    fixed: int  # Labelled items on which only the prediction was right,
    broken: int  # and on which only the judge was.
    refuted: bool  # On the audited items, which are like the unlabelled ones, it did worse by over a standard error.

    @property
    def applied(self) -> bool:
        return self.labels >= MIN_TRIED and self.fixed >= self.broken + 2 and not self.refuted


@dataclass(frozen=True)
class Learner(ByItem):
    x: Columns
    logit: Logit
    names: list[tuple[str, str]]
    verdict: Ints
    heard: Bools  # Some vote was parsed. Nothing is predicted of the other items.
    question: Ints

    @classmethod
    def of(cls, evidence: Evidence) -> "Learner":
        made = design(evidence)
        said = evidence.pooled
        return cls(made.x, made.logit, made.names, said.verdict, ~np.isnan(said.entropy), evidence.facts.question)

    def fit(self, human: Ints, allowed: Bools) -> tuple[Floats, Floats]:
        rows = np.flatnonzero(allowed & self.heard & (human != MISSING))
        rows = rows[:: len(rows) // MAX_TRAINING + 1]
        return self.logit.fit(self.x[rows], human[rows])

    def _predict(self, weights: Floats, rows: Ints) -> tuple[Ints, Floats, Floats]:
        predicted, error, judge_error = np.empty(len(rows), dtype=np.int64), *np.empty((2, len(rows)))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            chances, verdict = self.logit.chances(self.x[rows[part]], weights), self.verdict[rows[part]]
            each = np.arange(len(chances))
            own = np.where(verdict == MISSING, -1, chances[each, verdict])
            predicted[part] = np.where(chances.max(axis=1) > own + 1e-9, chances.argmax(axis=1), verdict)
            error[part], judge_error[part] = 1 - chances[each, predicted[part]], 1 - own.clip(0)
        heard = self.heard[rows]
        return np.where(heard, predicted, MISSING), np.where(heard, error, 1), np.where(heard, judge_error, 1)

    def expected_errors(self, human: Ints, claimed: Bools) -> Floats:
        """The queue's order. Only claimed items' labels may shape it, or the audit would no longer be random.

        The verdict at stake is the prediction, to the extent that corrections look set to apply, and else the judge's.
        """
        _, error, judge_error = self._predict(self.fit(human, claimed)[0], np.arange(len(human)))
        tried = self[claimed].corrections(human[claimed])
        lead = (tried.fixed - tried.broken + 1) / sqrt(tried.fixed + tried.broken + 1)
        return (judge_error + NormalDist().cdf(lead) * (error - judge_error)).round(7)

    def corrections(self, human: Ints, audited: Bools | None = None) -> Corrections:
        predicted, error, judge_error = np.empty(len(human), dtype=np.int64), *np.empty((2, len(human)))
        fold = self.question % FOLDS
        for held_out in range(FOLDS):
            rows = np.flatnonzero(fold == held_out)
            weights, _ = self.fit(human, fold != held_out)
            predicted[rows], error[rows], judge_error[rows] = self._predict(weights, rows)
        labelled = self.heard & (human != MISSING)
        changed = labelled & (predicted != self.verdict)
        fixed, broken = (changed & (human == said) for said in (predicted, self.verdict))
        harm = np.zeros(0) if audited is None else (1.0 * broken - fixed)[audited]
        counts = int(labelled.sum()), int(fixed.sum()), int(broken.sum())
        return Corrections(predicted, error, judge_error, *counts, refuted=bool(harm.sum() > sqrt(harm @ harm)))
