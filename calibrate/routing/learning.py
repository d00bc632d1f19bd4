"""The `learned` strategy on a live project: refitting, and storing the queue's new head and the corrections."""

import hashlib
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from django.db.models import Count, Max, Sum

from annotations import bulk, db, human_labels
from annotations.models import Criterion, Item, Project
from calibrate.models.routing import Fit, Routing
from calibrate.reports.frames import Frame
from calibrate.routing import gathering, learner, priorities
from calibrate.routing.choices import routing_of
from calibrate.routing.learner import Learner
from calibrate.routing.lessons import lessons
from calibrate.stats.agreement import Floats
from calibrate.stats.estimator import MISSING
from calibrate.stats.sample import NEVER
from judges.models import Judge, Summary

if TYPE_CHECKING:
    from calibrate.routing.refresh import Order

HEAD = 5000
"""How many of a batch's items a refit puts in order. The others follow by entropy, but the next refit comes first."""
_SMALL, _DRIFT = 25_000, 0.02
"""Corrections follow every label in a project of up to _SMALL items, and in a larger one a change to _DRIFT of them."""


def forget(project: Project) -> None:
    if Fit.objects.filter(criterion__project=project).delete()[0]:
        db.touch(project.pk)
    Routing.objects.filter(project=project).update(learned_at=0, learned_from="")


def refit(order: "Order", progress: Callable[[str], None] = lambda _: None) -> None:
    """Does whatever is due. It holds the project's lock only to write the head, a chunk at a time."""
    project, judge, frame = order.project, order.judge, Frame(order.project)
    criteria = [criterion for criterion in frame.criteria if criterion.pk in order.criteria]
    marks = {criterion.pk: _mark(criterion) for criterion in criteria}
    if judge is None or max((mark["label_rows"] for mark in marks.values()), default=0) < learner.MIN_LABELS:
        _demote(order, set())
        forget(project)
        return

    routing, digest = routing_of(project), _digest(order, criteria)
    people = [frame.people(criterion) for criterion in criteria]
    labelled = max(int((said.fair != MISSING).sum()) for said in people)
    claimed = max(int(((said.fair != MISSING) & said.sample.claimed).sum()) for said in people)
    fitted_at = routing.learned_at if routing.learned_from == digest and labelled >= routing.learned_at else 0
    reordering, errors = learner.due(fitted_at, labelled, claimed), np.zeros(len(frame))
    for criterion, said in zip(criteria, people, strict=True):
        mark = marks[criterion.pk]
        correcting = _is_stale(criterion, digest, len(frame), mark)
        if reordering or correcting:
            model = Learner.of(gathering.evidence(frame, criterion, judge, progress))
            if reordering:
                errors = np.maximum(errors, model.expected_errors(said.fair, said.sample.claimed))
            if correcting:
                _store(frame, criterion, judge, model, {"learned_from": digest, **mark})
    if reordering or (routing.learned_at and not fitted_at):
        _demote(order, _promote(frame, errors) if reordering else set())
        Routing.objects.filter(project=project).update(learned_at=labelled * reordering, learned_from=digest)


def _digest(order: "Order", criteria: list[Criterion]) -> str:
    """Changes with the items, the verdicts and the scales. A rebuilt summary has a new id."""
    items = order.project.batches.aggregate(Sum("size"))
    summaries = Summary.objects.filter(judge=order.judge).aggregate(Max("pk"))
    return hashlib.sha256(repr((str(order), items, summaries, [c.values for c in criteria])).encode()).hexdigest()


def _mark(criterion: Criterion) -> dict[str, int]:
    return human_labels.current_labels(criterion).aggregate(
        label_rows=Count("pk"), label_sum=Sum("pk", default=0), label_last=Max("pk", default=0)
    )


def _is_stale(criterion: Criterion, digest: str, items: int, mark: dict[str, int]) -> bool:
    then = Fit.objects.filter(criterion=criterion, learned_from=digest).values(*mark).first()
    if then is None or items <= _SMALL:
        return then != mark
    new = human_labels.current_labels(criterion).filter(pk__gt=then["label_last"]).count()
    gone = abs(then["label_rows"] + new - mark["label_rows"])
    return bool(new + gone > _DRIFT * then["label_rows"])


def _store(frame: Frame, criterion: Criterion, judge: Judge, model: Learner, source: dict[str, object]) -> None:
    people = frame.people(criterion)
    found = model.corrections(people.fair, people.sample.audited)
    overridden = (found.predicted != model.verdict) & found.applied
    fields = {name: getattr(found, name) for name in ("labels", "fixed", "broken", "applied")}
    fields |= {
        "judge": judge,
        "lessons": lessons(model, people.fair),
        "changed": int((overridden & ~people.labelled).sum()),
        "items": frame.items["id"][overridden].astype("<i8").tobytes(),
        "predictions": found.predicted[overridden].astype(np.uint8).tobytes(),
        "values": criterion.values,
    }
    with db.locked(frame.project.pk):
        Fit.objects.update_or_create(criterion=criterion, defaults=fields | source)
        db.touch(frame.project.pk)


def _promote(frame: Frame, errors: Floats) -> set[int]:
    """Puts each batch's likeliest errors at the head of its queue, and returns their ids."""
    items = frame.items
    head: set[int] = set()
    chosen = np.all([frame.people(criterion).chosen for criterion in frame.criteria], axis=0)
    waiting = np.flatnonzero((items["claim"] == NEVER) & (items["purged"] == 0) & ~chosen)
    waiting = waiting[np.lexsort((items["question"][waiting], -errors[waiting], items["batch"][waiting]))]
    for rows in np.split(waiting, np.flatnonzero(np.diff(items["batch"][waiting])) + 1):
        if len(rows) > HEAD and errors[rows[0]] == errors[rows[-1]]:
            continue  # Nothing tells them apart, and a head would hide that from the audit share.
        wanted = dict(zip(items["id"][rows[:HEAD]].tolist(), errors[rows[:HEAD]].tolist(), strict=True))
        for chunk in db.chunks(wanted, db.LOCKED_CHUNK):
            with db.locked(frame.project.pk):
                queued = list(Item.stored.filter(pk__in=chunk, priority__isnull=False).values_list("pk", flat=True))
                bulk.update(Item, "priority", queued, [priorities.LEARNED + wanted[pk] for pk in queued])
        head.update(wanted)
    return head


def _demote(order: "Order", head: set[int]) -> None:
    """Gives the rest of the former head its entropy back."""
    batches = list(order.project.batches.values_list("pk", flat=True))
    former = Item.stored.filter(batch__in=batches, claim=None, priority__gte=priorities.LEARNED)
    for chunk in db.chunks(sorted(set(former.values_list("pk", flat=True)) - head)):
        order.apply(chunk)
