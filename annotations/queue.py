"""Leasing items to annotators. `schedule` chooses; priorities are set elsewhere."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from django.db.models import Count, Exists, F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from annotations import budget, db, schedule
from annotations.demand import Demand, recount_project
from annotations.models import Annotator, Batch, Criterion, Item, Project, Task, User

LEASE = timedelta(minutes=15)


class Idle(StrEnum):
    """Why there is nothing to label."""

    NO_ITEMS = "Nothing has been imported yet. A lead needs to import items first."
    NO_CRITERIA = "This project has no criteria yet. A lead needs to add one under Settings."
    PREPARING = "New items are being prepared. Try again in a moment."
    BUDGET = "The labelling budget is spent. A lead can raise it under Settings."
    HELD = "Other people hold the last items. Any that they leave will come back within 15 minutes."
    OTHERS = "The remaining items need a label from someone other than you."
    LABELLED = "Every item has its labels or was skipped. More will appear here when a lead imports them."


@dataclass(frozen=True)
class Hand:
    """The tasks that an annotator holds, oldest first, and why there are no more if there are too few."""

    tasks: list[Task]
    criteria: list[Criterion]
    idle: Idle | None


def annotator_for(project: Project, user: User) -> Annotator:
    annotator, joined = Annotator.objects.get_or_create(project=project, user=user, defaults={"name": user.email})
    if joined and 1 < project.annotators.filter(user__isnull=False).count() <= max(2, project.labels_per_item):
        recount_project(project)
    return annotator


def deal(annotator: Annotator, size: int = 1) -> Hand:
    """Renews the annotator's leases and adds tasks until they hold `size`. The newest batch is served first."""
    with db.locked(annotator.project_id) as project:
        now = timezone.now()
        demand = Demand.of(project)
        held = Task.objects.filter(annotator=annotator, expires__gt=now)
        tasks = list(held.order_by("served")[:size])
        if any(task.expires and task.expires < now + LEASE * 0.9 for task in tasks):
            held.filter(pk__in=[task.pk for task in tasks]).update(expires=now + LEASE)
        idle = None
        while len(tasks) < size and idle is None:
            found = _lease(project, annotator, demand, now)
            if isinstance(found, Idle):
                idle = found
            else:
                tasks.append(found)
        return Hand(tasks, demand.criteria, idle)


def _lease(project: Project, annotator: Annotator, demand: Demand, now: datetime) -> Task | Idle:
    batches = list(Batch.stored.filter(project=project, size__gt=0))
    if not batches:
        return Idle.NO_ITEMS
    if not demand.criteria:
        return Idle.NO_CRITERIA
    live = Task.objects.filter(annotator__in=Annotator.objects.filter(project=project), expires__gt=now)
    reasons = set()
    for batch in batches:
        allowed = budget.allowance(project, batch, demand.labels_per_item)
        if allowed is not None and batch.tasks_done >= allowed:
            if _fresh(batch).exists() or _unfinished(batch).exists():
                reasons.add(Idle.BUDGET)
        elif allowed is not None and batch.tasks_done + live.filter(item__batch=batch).count() >= allowed:
            reasons.add(Idle.HELD)
        elif task := _resume(batch, annotator, now) or _start(project, batch, annotator, demand, now):
            return task
        elif _unfinished(batch).exists():
            reasons.add(Idle.HELD if live.filter(item__batch=batch).exists() else Idle.OTHERS)
    if project.intakes.exclude(state="routed").exists():
        reasons.add(Idle.PREPARING)
    return next((why for why in (Idle.PREPARING, Idle.HELD, Idle.BUDGET, Idle.OTHERS) if why in reasons), Idle.LABELLED)


def _fresh(batch: Batch) -> QuerySet[Item]:
    return Item.stored.filter(batch=batch, wanted__isnull=True, priority__isnull=False)


def _unfinished(batch: Batch) -> QuerySet[Item]:
    return Item.stored.filter(batch=batch, wanted__gt=0)


def _resume(batch: Batch, annotator: Annotator, now: datetime) -> Task | None:
    """An item picked earlier that still wants a label: its lease ended, it was skipped, or it needs another opinion.

    These come first because the estimate stops at the first picked item that has no label.
    """
    tasks = Task.objects.filter(item=OuterRef("pk"))
    leases = tasks.filter(expires__gt=now).values("item").annotate(count=Count("*")).values("count")
    item = (
        _unfinished(batch)
        .filter(~Exists(tasks.filter(annotator=annotator).exclude(expires__lte=now)))
        .filter(wanted__gt=Coalesce(Subquery(leases), 0))
        .order_by("turn")
        .values_list("pk", flat=True)
        .first()
    )
    if item is None:
        return None
    times = {"served": timezone.now(), "expires": now + LEASE}
    return Task.objects.update_or_create(
        item_id=item, annotator=annotator, defaults=times, create_defaults=times | {"swapped": _coin()}
    )[0]


def _start(project: Project, batch: Batch, annotator: Annotator, demand: Demand, now: datetime) -> Task | None:
    first_fresh = list(_fresh(batch).order_by("u").values_list("pk", flat=True)[:1])
    if not first_fresh:
        return None
    unclaimed = Item.stored.filter(batch=batch, claim__isnull=True, priority__isnull=False).order_by("-priority", "v")
    share = project.audit_share
    if share is None:
        priorities = unclaimed.values_list("priority", flat=True)
        share = schedule.default_share(precise=batch.precise, flat=priorities.first() == priorities.last())
    turn = batch.turns + 1
    pick = schedule.pick(turn, share, first_fresh, _walk(unclaimed))
    if pick is None:
        return None
    for claims in db.chunks(pick.claims):
        Item.stored.filter(pk__in=claims).update(claim=turn)
    Item.stored.filter(pk=pick.item).update(turn=turn, wanted=demand.labels_per_item)
    Batch.stored.filter(pk=batch.pk).update(turns=F("turns") + 1)
    return Task.objects.create(
        item_id=pick.item, annotator=annotator, swapped=_coin(), served=timezone.now(), expires=now + LEASE
    )


def _walk(unclaimed: QuerySet[Item]) -> Iterator[tuple[int, bool]]:
    """Reads in growing pages: the walk is usually a step or two, but can cross many imported labels."""
    start, size = 0, 32
    while page := list(unclaimed.values_list("pk", "wanted")[start : start + size]):
        yield from ((pk, wanted is None) for pk, wanted in page)
        start, size = start + size, size * 8


def _coin() -> bool:
    return bool(secrets.randbits(1))
