"""Putting a new judge's scores on an old one's scale, through a reference batch that both have judged."""

import msgspec
import numpy as np

from annotations import db, projects
from annotations.errors import InputError
from annotations.models import Batch, Project
from annotations.scales import Kind
from calibrate.audits import subjects
from calibrate.audits.findings import MIN_ITEMS, Measure, Unit, measure
from calibrate.models.audits import Auditing
from calibrate.reports.frames import Frame
from calibrate.stats import joint, resampling
from calibrate.stats.agreement import Floats, ratio
from calibrate.stats.resampling import Bools

NO_SPREAD = "Undefined: the new judge gives every reference item the same score."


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
    before, after = (frame.verdicts(subjects.judge(project, name), rated).score for name in (old, new))
    if scale.kind == Kind.PAIR:
        before, after = (before + 1) / 2, (after + 1) / 2
    batches, groups = frame.items["batch"], resampling.deal(frame.items["question"])
    shared = (batches == reference.pk) & ~np.isnan(before + after)
    if shared.sum() < max(MIN_ITEMS, 0.8 * reference.size):
        raise InputError(
            f"{old} and {new} have both judged {shared.sum():,} of the {reference.size:,} items in {reference.name}. "
            f"A splice needs four fifths of them, and at least {MIN_ITEMS}. Run both on the reference batch."
        )
    ends = (int(scale.values[0]), int(scale.values[-1])) if scale.is_ordered else (0, 1)

    def mean(values: Floats, rows: Bools, span: tuple[float, float] = ends) -> Floats:
        return joint.mean_draws(np.where(rows, values, np.nan), groups, span)

    def spread(values: Floats) -> Floats:
        centred = values - values[shared].mean()
        return np.sqrt(np.maximum(mean(centred**2, shared, (0, 0)) - mean(centred, shared, (0, 0)) ** 2, 0))

    slope = ratio(spread(before), spread(after)) if scale.is_ordered else np.ones(1 + resampling.DRAWS)
    step = 1 if scale.is_ordered else 0.5
    shift = mean(after - before, shared, (-step, step))
    intercept = (1 - slope) * mean(after, shared) - shift
    units: tuple[Unit, Unit] = ("number", "change") if scale.is_ordered else ("share", "points")

    def shown(name: str, title: str, drawn: Floats, rows: Bools, unit: Unit = units[0]) -> Measure:
        return measure(name, title, joint.interval(drawn), int(rows.sum()), unit, NO_SPREAD)

    points = []
    for batch in Batch.objects.filter(project=project).order_by("pk"):
        counts = [int((~np.isnan(scores[batches == batch.pk])).sum()) for scores in (before, after)]
        if max(counts):
            is_old = counts[0] >= 0.8 * counts[1]
            scores = before if is_old else after
            raw = mean(scores, rows := (batches == batch.pk) & ~np.isnan(scores))
            spliced = raw if is_old else (intercept + slope * raw).clip(*ends)
            figures = shown("judge_mean", "As judged", raw, rows), shown("spliced_mean", "Spliced", spliced, rows)
            points.append(Point(batch.name, old if is_old else new, *figures))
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
