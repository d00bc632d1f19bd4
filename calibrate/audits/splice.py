"""Putting a new judge's scores on an old one's scale, through a reference batch that both have judged."""

import msgspec
import numpy as np

from annotations import db, projects
from annotations.errors import InputError
from annotations.models import Batch, Project
from annotations.scales import Kind
from calibrate.audits import subjects
from calibrate.audits.findings import MIN_ITEMS, Measure, Unit, measure, missing
from calibrate.models.audits import Auditing
from calibrate.reports.frames import Frame
from calibrate.stats import joint, resampling
from calibrate.stats.agreement import Floats
from calibrate.stats.resampling import Bools

COVERED = 0.8
NO_SPREAD = "Undefined: one of the judges gives every reference item the same score."
OUT_OF_REACH = "Undefined: this batch is so unlike the reference batch that its spliced score falls off the scale."


class Point(msgspec.Struct):
    batch: str
    judge: str
    raw: Measure
    spliced: Measure


class Splice(msgspec.Struct):
    """On the old scale, a score is `intercept + slope × new score`."""

    old: str
    new: str
    criterion: str
    reference: str
    title: str
    shift: Measure
    slope: Measure
    intercept: Measure
    points: list[Point]


def reference_of(project: Project) -> Batch | None:
    return Batch.objects.filter(pk__in=Auditing.objects.filter(project=project).values("reference")).first()


def pin(project: Project, batch: str) -> None:
    Auditing.objects.update_or_create(project=project, defaults={"reference": projects.find_batch(project, batch)})
    db.touch(project.pk)


def splice(project: Project, old: str, new: str, criterion: str = "") -> Splice:
    """Linear equating: scores are moved, and on an ordered scale stretched, to match the old mean and spread."""
    rated, reference, frame = subjects.criterion(project, criterion), reference_of(project), Frame(project)
    scale = rated.scale
    if reference is None:
        raise InputError("Pin a reference batch first: one that both judges have judged, or will.")
    if scale.kind == Kind.CATEGORIES:
        raise InputError("Categories have no scale to splice.")
    judges = [subjects.judge(project, name) for name in (old, new)]
    said = [frame.verdicts(judge, rated) for judge in judges]
    (old, new), (before, after) = (judge.name for judge in judges), (verdicts.score for verdicts in said)
    if scale.kind == Kind.PAIR:
        before, after = (before + 1) / 2, (after + 1) / 2
    batches, groups = frame.items["batch"], resampling.deal(frame.items["question"])
    shared = (batches == reference.pk) & ~np.isnan(before + after)
    if shared.sum() < max(MIN_ITEMS, COVERED * reference.size):
        raise InputError(
            f"{old} and {new} have both judged {shared.sum():,} of the {reference.size:,} items in {reference.name}. "
            f"A splice needs four fifths of them, and at least {MIN_ITEMS}. Run both on the reference batch."
        )
    ends = (int(scale.values[0]), int(scale.values[-1])) if scale.is_ordered else (0, 1)

    def mean(values: Floats, rows: Bools, span: tuple[float, float] = ends, stream: int = 0) -> Floats:
        return joint.mean_draws(np.where(rows, values, np.nan), groups, span, stream=stream)

    def spread(values: Floats) -> Floats:
        centred = values - values[shared].mean()
        variance = mean(centred**2, shared, (0, 0)) - mean(centred, shared, (0, 0)) ** 2
        return np.sqrt(np.where(variance > 1e-12, variance, np.nan))

    slope = spread(before) / spread(after) if scale.is_ordered else np.ones(1 + resampling.DRAWS)
    shift = mean(after - before, shared, (-1, 1), stream=1)
    intercept = (1 - slope) * mean(after, shared) - shift
    units: tuple[Unit, Unit] = ("number", "change") if scale.is_ordered else ("share", "points")

    def shown(name: str, title: str, drawn: Floats, rows: Bools, unit: Unit = units[0]) -> Measure:
        return measure(name, title, joint.interval(drawn), int(rows.sum()), unit, NO_SPREAD)

    points = []
    for batch in Batch.objects.filter(project=project, size__gt=0).order_by("pk"):
        # A test run, or a trial on the labelled items alone, is no sample of the batch.
        whole = [verdicts.judged[batches == batch.pk].mean() >= COVERED for verdicts in said]
        scores = before if whole[0] else after
        if any(whole) and (rows := (batches == batch.pk) & ~np.isnan(scores)).any():
            raw = mean(scores, rows)
            drawn = raw if whole[0] else intercept + slope * raw
            spliced = shown("spliced_mean", "Spliced", drawn.clip(*ends), rows)
            if round(drawn[0], 9) < ends[0] or round(drawn[0], 9) > ends[1]:
                spliced = missing(spliced.name, spliced.title, OUT_OF_REACH, spliced.unit)
            points.append(
                Point(batch.name, old if whole[0] else new, shown("judge_mean", "As judged", raw, rows), spliced)
            )
    return Splice(
        old,
        new,
        rated.name,
        reference.name,
        {Kind.PAIR: "Win rate of response a", Kind.PASS_FAIL: "Pass rate"}.get(scale.kind, "Mean score"),
        shown("shift", "Shift on the reference batch", shift, shared, units[1]),
        shown("slope", "Slope", slope, shared, "number"),
        shown("intercept", "Intercept", intercept, shared, "change"),
        points,
    )


class Attempt(msgspec.Struct):
    splice: Splice | None
    obstacle: str = ""


def attempt(project: Project, old: str, new: str, criterion: str) -> Attempt:
    """For a page, which shows what is missing in place of the splice."""
    try:
        return Attempt(splice(project, old, new, criterion))
    except InputError as error:
        return Attempt(None, str(error))
