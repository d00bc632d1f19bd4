"""Which of two judges agrees more with people, and on which items."""

from collections.abc import Collection

import msgspec
import numpy as np
from django.db.models import Count

from annotations import projects
from annotations.models import Criterion, Item, Project
from calibrate.audits import subjects
from calibrate.audits.evidence import pick
from calibrate.audits.findings import MIN_ITEMS, Measure, Unit, titled
from calibrate.reports import costs
from calibrate.reports.agreement import ONE_VALUE, UNMEASURED, Reading
from calibrate.reports.figure import Figure
from calibrate.reports.frames import Frame
from calibrate.stats import estimator, joint, paired
from calibrate.stats.estimator import MISSING
from calibrate.stats.resampling import Bools
from calibrate.stats.sample import Sample
from judges import roster
from judges.models import Judge, Verdict

LISTED = 8
COVERED = 0.8
_COST = "Cost of 1,000 items"
_TITLES: dict[str, tuple[str, Unit, Unit]] = {
    "accuracy": ("Accuracy", "share", "points"),
    "kappa": ("Cohen's kappa", "number", "change"),
}


class Row(msgspec.Struct):
    title: str
    judge: Measure
    other: Measure
    difference: Measure

    @property
    def figures(self) -> tuple[Measure, Measure, Measure]:
        return self.judge, self.other, self.difference


class Changed(msgspec.Struct):
    count: int
    items: list[int]  # The first few of the dev split.


class Comparison(msgspec.Struct, kw_only=True):
    """Differences are `other` minus `judge`."""

    judge: str
    other: str
    criterion: str
    split: str
    rows: list[Row]
    fixed: Changed
    broken: Changed
    lost: int  # Labelled items on which `judge` has a verdict, and `other` was asked and gave none.
    waiting: int  # Labelled items that one of them has not been asked.
    costs: list[Measure]
    outcome: str = ""

    @property
    def difference(self) -> Measure:
        return self.rows[0].difference

    def __post_init__(self) -> None:
        """A judge is not called better while its failures to answer, if counted as wrong, could undo its lead."""
        change = self.difference
        if change.value is None or change.low is None or change.high is None:
            self.outcome = "too little data"
        elif change.low > self.lost / (change.n + self.lost):
            self.outcome = "better"
        else:
            self.outcome = "worse" if change.high < 0 else "no clear difference"


def compare(project: Project, judge: str, other: str, criterion: str, batch: str = "", split: str = "") -> Comparison:
    frame, rated = Frame(project, projects.find_batch(project, batch)), subjects.criterion(project, criterion)
    old, new = (Reading(frame, rated, *roster.named(project, [name])) for name in (judge, other))
    # Whichever has judged more gives the rows, since the rows must cover the unlabelled items.
    flipped = new.has_verdict.sum() * COVERED > old.has_verdict.sum()
    base, second = (new, old) if flipped else (old, new)
    batches, asked = frame.items["batch"], second.verdicts.judged
    # The dev split is where a revision is tried, so there its mistakes may count for it.
    fair = frame.in_split(split) if split else ~(old.spoiled | new.spoiled)
    scope = np.isin(batches, np.unique(batches[asked])) & fair
    taught = _taught(frame, [*subjects.examples_of(old.judge), *subjects.examples_of(new.judge)])
    verdict = np.where(taught, base.verdicts.verdict, second.verdicts.verdict)

    rows, sample = base.has_verdict & scope, frame.people(rated).sample
    used, both = rows & sample.used, rows & base.settled & (verdict != MISSING)
    reason, bounded = _obstacle(base, second, sample[rows], asked[rows])
    found = dict.fromkeys(["accuracy"], paired.Paired(*[joint.UNDEFINED] * 3))
    if bounded:
        scale, label = base.scale, base.people.label[rows]
        routed = joint.Routed(sample[rows], base.verdicts.verdict[rows], label, len(scale), scale.is_ordered)
        found = paired.compare(routed, verdict[rows], (asked | taught)[rows])

    def row(name: str, estimates: paired.Paired) -> Row:
        title, unit, change = _TITLES[name]
        ones, others, difference = estimates
        if old.judge == new.judge and not np.isnan(difference.value):
            difference = estimator.Estimate(0, 0, 0)
        if flipped:
            ones, others = others, ones
            difference = estimator.Estimate(0 - difference.value, -difference.high, -difference.low)
        blanks, n = (old.figure(name), new.figure(name), new.figure(f"{name}_difference")), int((both & used).sum())
        figures = [f.measured(e, n, ONE_VALUE) for f, e in zip(blanks, (ones, others, difference), strict=True)]
        figures = [figure.withheld(n, reason) if reason else figure for figure in figures]
        return Row(title, *(titled(f, title, u) for f, u in zip(figures, (unit, unit, change), strict=True)))

    def changed(winner: Reading, loser: Reading) -> Changed:
        label = base.people.label
        items = both & ~taught & (winner.verdicts.verdict == label) & (loser.verdicts.verdict != label)
        return Changed(int(items.sum()), pick(frame, items, LISTED))

    return Comparison(
        judge=judge,
        other=other,
        criterion=rated.name,
        split=split,
        rows=[row(name, estimates) for name, estimates in found.items()],
        fixed=changed(new, old),
        broken=changed(old, new),
        lost=int((scope & old.compared & new.verdicts.judged & ~new.has_verdict).sum()),
        waiting=int((used & ~asked & ~taught).sum()),
        costs=[_cost(frame, rated, reading.judge) for reading in (old, new)],
    )


def _taught(frame: Frame, examples: Collection[int]) -> Bools:
    """The questions whose answers a judge was shown as examples. They count for neither judge."""
    questions = frame.items["question"]
    shown = Item.objects.filter(pk__in=examples).values_list("question", flat=True)
    return np.isin(questions, list(shown))


def _obstacle(base: Reading, second: Reading, sample: Sample, asked: Bools) -> tuple[str | None, bool]:
    """Why there is no point estimate, if there is none, and whether there is an interval."""
    if not sample.used.any():
        return "No estimate: no labelled item has been judged by both.", False
    if not base.has_interval:
        return base.obstacle, False
    if asked[sample.used].mean() < COVERED:
        done = f"{asked[sample.used].sum():,} of the {sample.used.sum():,} labelled items"
        return f"No estimate: {second.judge} has judged only {done}. Run it on the rest.", False
    audit = int((sample.audited & asked).sum())
    if sample.used.mean() >= estimator.NEARLY_ALL:
        audit = int((sample.used & asked).sum())
    if audit >= MIN_ITEMS:
        return UNMEASURED.format(unmeasured) if (unmeasured := sample.unmeasured) else None, True
    reason = f"No estimate yet: it needs {MIN_ITEMS} labels on randomly chosen items, and has {audit}."
    return reason, audit >= estimator.INTERVAL_FROM


def _cost(frame: Frame, criterion: Criterion, judge: Judge) -> Measure:
    verdicts = frame.within(Verdict.objects.filter(judge__in=judge.voters, criterion=criterion))
    totals = verdicts.aggregate(**costs.COST_TOTALS, items=Count("item", distinct=True))
    figure = Figure(name="cost_per_1000_items", judge=judge.name, criterion=criterion.name)
    if costs.unknown_cost(*(totals[name] for name in costs.COST_TOTALS)):
        return titled(figure.withheld(0, "Unknown: its verdicts have no price."), _COST, "money")
    return titled(figure.exactly(1000 * totals["dollars"] / totals["items"], totals["items"]), _COST, "money")
