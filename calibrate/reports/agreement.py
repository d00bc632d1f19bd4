"""Judge against people, and people against each other."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from annotations.models import Criterion
from annotations.scales import Kind, Scale
from calibrate.reports import tuning
from calibrate.reports.figure import Figure
from calibrate.reports.frames import Frame
from calibrate.routing import corrections
from calibrate.stats import agreement, estimator, raters
from calibrate.stats.estimator import MISSING, Counts, Statistic
from calibrate.stats.resampling import Bools, Ints
from judges.models import Judge

ONE_VALUE = "Undefined: every rating is the same value, so chance alone would agree every time."
NO_OVERLAP = "Undefined: no overlap. No item has labels from two people."
UNMEASURED = "No estimate yet: {:,} items came in imports with too few random labels. Label some, or choose a batch."
_UNDEFINED = {
    "accuracy": "Undefined: no item has both a verdict and an agreed label.",
    "fail_recall": "Undefined: people have not failed any item.",
    "pass_recall": "Undefined: people have not passed any item.",
}


def statistics_for(scale: Scale) -> dict[str, Statistic]:
    statistics: dict[str, Statistic] = {}
    if scale.kind == Kind.PASS_FAIL:
        for value in ("fail", "pass"):
            statistics[f"{value}_recall"] = partial(agreement.recall, value=scale.index[value])
    statistics |= {"accuracy": agreement.accuracy, "kappa": agreement.kappa}
    if scale.is_ordered:
        statistics["kappa_quadratic"] = partial(agreement.kappa, level="quadratic")
    return statistics | {"pi": agreement.pi, "alpha": partial(agreement.alpha, level=_level(scale))}


def _level(scale: Scale) -> agreement.Level:
    return "ordinal" if scale.is_ordered else "nominal"


class Reading:
    """One judge on one criterion: its counts, and how much of an estimate they support."""

    def __init__(self, frame: Frame, criterion: Criterion, judge: Judge) -> None:
        self.frame, self.criterion, self.judge, self.scale = frame, criterion, judge, criterion.scale
        self.people, self.verdicts = frame.people(criterion), frame.verdicts(judge, criterion)
        if (studied := tuning.studied(frame, judge, criterion)).any():
            self.people = replace(self.people, sample=self.people.sample.apart(studied))
        self.has_verdict, self.spoiled = self.verdicts.verdict != MISSING, tuning.spoiled(frame, studied)
        self.measured = self.has_verdict & ~self.spoiled
        """The items from which agreement is estimated."""
        self.settled = self.people.label != MISSING
        self.compared = self.has_verdict & self.settled
        self.audit = self.people.sample[self.measured].peak_audit
        self.audit_needed = estimator.audit_needed(len(self.scale))

    def figure(self, name: str) -> Figure:
        return Figure(name=name, judge=self.judge.name or None, criterion=self.criterion.name)

    def tally(self, rows: Bools) -> Counts:
        sample, verdict, label = self.people.sample[rows], self.verdicts.verdict[rows], self.people.label[rows]
        return estimator.tally(sample, verdict, label, len(self.scale), self.scale.is_ordered)

    @cached_property
    def counts(self) -> Counts:
        return self.tally(self.has_verdict)

    @cached_property
    def fair_counts(self) -> Counts:
        return self.tally(self.measured) if self.spoiled.any() else self.counts

    @cached_property
    def follows_labels(self) -> bool:
        """Whether the judge was run mostly on the labelled items. Those are no sample of the rest."""
        batch, judged, used = self.frame.items["batch"], self.verdicts.judged, self.people.sample.used
        scope = np.isin(batch, np.unique(batch[judged]))
        if not (scope & used).any() or used[scope].mean() >= estimator.NEARLY_ALL:
            return False
        return bool(judged[scope & ~used].mean() < 0.8 * judged[scope & used].mean())

    @cached_property
    def unmeasured(self) -> int:
        return self.people.sample[self.has_verdict].unmeasured

    @cached_property
    def obstacle(self) -> str | None:
        """Why there is no point estimate, if there is none."""
        if not self.has_verdict.any():
            return "This judge has no verdict on these items."
        if self.follows_labels:
            return "No estimate: this judge was run mostly on labelled items, which are no sample. Run it on the rest."
        if self.audit >= self.audit_needed and self.unmeasured:
            return UNMEASURED.format(self.unmeasured)
        if self.audit >= self.audit_needed or self.people.sample.used[self.has_verdict].mean() >= estimator.NEARLY_ALL:
            return None
        return f"No estimate yet: it needs {self.audit_needed} labels on randomly chosen items, and has {self.audit}."

    @property
    def has_interval(self) -> bool:
        return self.obstacle is None or (self.audit >= estimator.INTERVAL_FROM and not self.follows_labels)

    def shown(self, name: str, estimate: tuple[float, float, float], n: int) -> Figure:
        """The estimate, the interval alone, or only the reason, as the audit so far allows."""
        figure = self.figure(name)
        if self.has_interval:
            figure = figure.measured(estimate, n, _UNDEFINED.get(name if n else "accuracy", ONE_VALUE))
        return figure.withheld(n, self.obstacle) if self.obstacle else figure

    def estimated(self, statistics: Mapping[str, Statistic]) -> list[Figure]:
        estimates = estimator.estimate(self.fair_counts, statistics) if self.has_interval else {}
        labelled = self.fair_counts.labelled.sum((0, 1))[:-1]
        sizes = {f"{value}_recall": labelled[position] for value, position in self.scale.index.items()}
        figures = []
        for name in statistics:
            figure = self.shown(name, estimates.get(name, (np.nan,) * 3), labelled.sum())
            figures.append(figure.with_n(sizes.get(name, figure.n)))
        return figures

    def accuracy(self) -> Figure:
        return self.estimated({"accuracy": agreement.accuracy})[0]

    def accuracy_width(self) -> float:
        figure = self.accuracy()
        return 1.0 if figure.value is None or figure.low is None or figure.high is None else figure.high - figure.low

    @cached_property
    def corrected(self) -> Bools:
        """The items whose verdict people overturned or supplied."""
        return self.settled & (self.people.label != self.verdicts.verdict)

    @cached_property
    def delivered(self) -> Ints:
        """Each item's verdict were it left unlabelled: the judge's, or the learner's where that is applied."""
        if (found := corrections.as_arrays(self.criterion, self.judge)) is None:
            return self.verdicts.verdict
        predicted = self.frame.spread(*found, MISSING)
        return np.where(predicted == MISSING, self.verdicts.verdict, predicted)

    def final_accuracy(self, name: str, put_right: int) -> Figure:
        """Of all the frame's items. One with no verdict is wrong until it is labelled."""
        unjudged = int((~self.has_verdict).sum())
        estimate = estimator.final_accuracy(self.counts, put_right, unjudged) if self.has_interval else (np.nan,) * 3
        return self.shown(name, estimate, int((self.settled & self.people.sample.used).sum()))

    def hybrid_accuracy(self) -> Figure:
        sample, scale, estimate = self.people.sample, self.scale, (np.nan, np.nan, np.nan)
        if self.has_interval:
            estimate = estimator.hybrid_accuracy(
                sample, self.delivered, self.people.label, len(scale), scale.is_ordered
            )
        return self.shown("hybrid_accuracy", estimate, int((self.settled & sample.used).sum()))

    def _labelled_only(self) -> list[Figure]:
        """Plain agreement on whatever has a label, which says nothing of the other items."""
        counts = self.counts_of_labelled
        estimates = estimator.estimate(counts, {"accuracy": agreement.accuracy, "kappa": agreement.kappa})
        n = int(self.compared.sum())
        return [self.figure(f"labelled_{name}").measured(found, n, ONE_VALUE) for name, found in estimates.items()]

    @cached_property
    def counts_of_labelled(self) -> Counts:
        rows = self.compared
        verdict, label = self.verdicts.verdict[rows], self.people.label[rows]
        return estimator.tally(
            self.people.sample[rows].as_census(), verdict, label, len(self.scale), self.scale.is_ordered
        )

    def figures(self) -> list[Figure]:
        figures = self.estimated(statistics_for(self.scale))
        figures.append(self.hybrid_accuracy())
        if predictions := int(((self.delivered != self.verdicts.verdict) & ~self.settled).sum()):
            figures.append(self.figure("predictions").exactly(predictions, len(self.frame)))
        if self.obstacle and self.compared.any():
            figures += self._labelled_only()
        return [*figures, self.figure("no_verdict").exactly(int((~self.has_verdict).sum()), len(self.frame))]


def people_figures(frame: Frame, criterion: Criterion) -> list[Figure]:
    people, scale = frame.people(criterion), criterion.scale
    shared = {row: votes for row, votes in people.votes.items() if len(votes) > 1}
    alpha = Figure(name="annotator_alpha", criterion=criterion.name)
    if shared:
        counts = np.array([[votes.count(value) for value in scale.values] for votes in shared.values()], dtype=float)
        estimate = raters.alpha_among(counts, frame.items["question"][list(shared)], _level(scale))
        alpha = alpha.measured(estimate, len(shared), ONE_VALUE)
    else:
        alpha = alpha.withheld(0, NO_OVERLAP)
    labels = sum(map(len, people.votes.values()))
    unsettled = int((people.sample.used & (people.label == MISSING)).sum())
    return [
        alpha,
        Figure(name="labels", criterion=criterion.name).exactly(labels, len(people.votes)),
        Figure(name="unsettled", criterion=criterion.name).exactly(unsettled, int(people.sample.used.sum())),
    ]
