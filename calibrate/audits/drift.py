"""A judge's figures by batch and version, and the changes that exceed noise."""

from statistics import NormalDist

import msgspec
import numpy as np

from annotations.models import Batch, Project
from annotations.scales import Kind, Scale
from calibrate.audits import position, subjects
from calibrate.audits.evidence import MAX_POINTS, Corpus, Evidence
from calibrate.audits.findings import MIN_ITEMS, Measure, titled
from calibrate.reports.agreement import Reading
from calibrate.reports.frames import Frame
from calibrate.stats import agreement, estimator, joint

MAX_BATCHES = 24
FALSE_ALARMS = 0.04
SMALLEST = 0.02
"""The least change, as a share of the range, that is worth a notice however sure it is."""
_Z = NormalDist().inv_cdf(0.975)


class Change(msgspec.Struct):
    before: Measure
    after: Measure

    @property
    def text(self) -> str:
        way = "rose" if (self.after.value or 0) > (self.before.value or 0) else "fell"
        return f"{self.after.title} {way} from {self.before.text} to {self.after.text}."


class Period(msgspec.Struct):
    """One version on one batch. Its changes are since its last batch or, on its first, since the period before."""

    batch: str
    judge: str
    items: int
    measures: list[Measure]
    changes: list[Change] = []
    since: str = ""
    compared: int = 0  # The figures that had enough data in both periods to be tested.
    rejudged: bool = False  # The changes are between two versions on the same items.

    @property
    def cells(self) -> list[tuple[Measure, bool]]:
        return [(measure, any(change.after == measure for change in self.changes)) for measure in self.measures]


class Drift(msgspec.Struct):
    judge: str
    criterion: str
    periods: list[Period]  # The oldest first.

    @property
    def latest(self) -> Period | None:
        """This version's newest period, if it has one to be compared with."""
        return next((period for period in self.periods[::-1] if period.judge == self.judge and period.since), None)


def drift(project: Project, judge: str, criterion: str = "") -> Drift:
    rated, versions = subjects.criterion(project, criterion), subjects.lineage(subjects.judge(project, judge))
    periods = []
    for batch in list(Batch.objects.filter(project=project, size__gt=0).order_by("-pk")[:MAX_BATCHES])[::-1]:
        corpus = Corpus(Frame(project, batch))
        for version in versions:
            reading = Reading(corpus.frame, rated, version)
            # A trial on the labelled items alone has met mostly hard ones, which would look like drift.
            if reading.verdicts.judged.any() and not reading.follows_labels:
                measures = measure(Evidence(corpus, reading))
                periods.append(Period(batch.name, version.name, int(reading.has_verdict.sum()), measures))
    for n, after in enumerate(periods[1:], 1):
        before = next((period for period in periods[n - 1 :: -1] if period.judge == after.judge), periods[n - 1])
        after.changes = changes(before.measures, after.measures, _span(rated.scale))
        after.compared = len(_comparable(before.measures, after.measures))
        after.since = before.batch if before.judge == after.judge else f"{before.judge} on {before.batch}"
        after.rejudged = before.batch == after.batch
    if not any(period.measures[-1].value for period in periods):
        for period in periods:
            period.measures.pop()  # Every item has a verdict.
    return Drift(judge, rated.name, periods)


def _span(scale: Scale) -> float:
    return len(scale) - 1 if scale.is_ordered else 1


def measure(seen: Evidence) -> list[Measure]:
    reading, scale = seen.reading, seen.scale

    def accuracy() -> estimator.Estimate:
        return estimator.estimate(reading.fair_counts, {"": agreement.accuracy})[""]

    found = [seen.against_people("accuracy", "Accuracy", accuracy)]
    if scale.kind == Kind.PAIR:
        found.append(titled(position.conflict_rate(seen), "Conflict rate"))
    if scale.is_ordered:
        ends = (int(scale.values[0]), int(scale.values[-1]))
        mean = joint.mean(reading.verdicts.score, seen.corpus.groups, ends)
        figure = reading.figure("judge_mean_score").measured(mean, reading.has_verdict.sum(), "")
        found.append(titled(figure, "Mean score", "number"))
    if len(scale) <= MAX_POINTS or not scale.is_ordered:
        for index, value in enumerate(scale.values[:1] if scale.kind == Kind.PASS_FAIL else scale.values):
            given = np.where(reading.has_verdict, seen.verdict == index, np.nan)
            found.append(seen.of_all(f"share_{value}", f"Share of “{value}”", given))
    silent = np.where(reading.verdicts.judged, ~reading.has_verdict, np.nan)
    return [*found, seen.of_all("no_verdict_rate", "Share with no verdict", silent)]


def _comparable(before: list[Measure], after: list[Measure]) -> list[Change]:
    return [
        Change(old, new)
        for old, new in zip(before, after, strict=True)
        if all(m.value is not None and m.has_interval and m.n >= MIN_ITEMS for m in (old, new))
    ]


def changes(before: list[Measure], after: list[Measure], span: float = 1) -> list[Change]:
    """Newcombe's test on each pair of intervals, widened so that all the tests together seldom raise a false alarm."""
    pairs = _comparable(before, after)
    stretch, found = NormalDist().inv_cdf(1 - FALSE_ALARMS / 2 / max(len(pairs), 1)) / _Z, []
    for pair in pairs:
        lower, upper = sorted(np.array([(m.value, m.low, m.high) for m in (pair.before, pair.after)], float).tolist())
        gap, noise = upper[0] - lower[0], np.hypot(lower[2] - lower[0], upper[0] - upper[1])
        if gap > stretch * noise and gap >= SMALLEST * (span if pair.after.unit == "number" else 1):
            found.append(pair)
    return found
