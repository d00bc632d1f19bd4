"""Leasing items to annotators. `schedule` chooses; priorities are set elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from random import SystemRandom
from typing import Any

from django.db.models import Count, Exists, F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from annotations import budget, db, schedule
from annotations.demand import Demand, recount_project
from annotations.models import Annotator, Batch, Criterion, Intake, Item, Project, Task, User

LEASE = timedelta(minutes=15)

_random = SystemRandom()


class Idle(StrEnum):
    """Why there is nothing to label."""

    ARCHIVED = "This project is archived. A lead can restore it under Settings."
    SET_ASIDE = "Your labelling in this project is paused. Ask its lead."
    NO_ITEMS = "Nothing has been imported yet. A lead needs to import items first."
    NO_CRITERIA = "This project has no criteria yet. A lead needs to add one under Settings."
    PREPARING = "New items are being prepared. Try again in a moment."
    HELD = "Other people hold the last items. Any that they leave will come back within 15 minutes."
    BUDGET = "The labelling budget is spent. A lead can raise it under Settings."
    OTHERS = "The remaining items need a label from someone other than you."
    LABELLED = "Every item has its labels or was skipped. More will appear here when a lead imports them."


@dataclass(frozen=True)
class Hand:
    """The tasks that an annotator holds, oldest first, and why there are no more if there are too few."""

    tasks: list[Task]
    criteria: list[Criterion]
    idle: Idle | None


def annotator_for(project: Project, user: User) -> Annotator:
    """The user as one of the people whom the queue counts on."""
    annotator, _ = Annotator.objects.get_or_create(project=project, user=user, defaults={"name": user.email})
    if not annotator.active:
        with db.locked(project.pk) as current:
            before = Demand.of(current)
            Annotator.objects.filter(pk=annotator.pk).update(active=True)
            after = Demand.of(current)
        if (before.labels_per_item, before.overlap) != (after.labels_per_item, after.overlap):
            recount_project(project)
    return annotator


def deal(annotator: Annotator, size: int = 1, *, practice: bool = False) -> Hand:
    """Renews the annotator's leases and adds tasks until they hold `size`. The newest batch is served first.

    Only a caller that can show feedback asks for `practice`.
    """
    with db.locked(annotator.project_id) as project:
        dealer = _Dealer(project, annotator, Demand.of(project), timezone.now(), practice)
        if project.archived or annotator.pk in dealer.demand.set_aside:
            return Hand([], dealer.demand.criteria, Idle.ARCHIVED if project.archived else Idle.SET_ASIDE)
        tasks = list(Task.objects.filter(annotator=annotator, expires__gt=dealer.now).order_by("served")[:size])
        if aging := [task.pk for task in tasks if task.expires and task.expires < dealer.now + LEASE * 0.9]:
            Task.objects.filter(pk__in=aging).update(expires=dealer.now + LEASE)
        while len(tasks) < size:
            found = dealer.lease()
            if isinstance(found, Idle):
                return Hand(tasks, dealer.demand.criteria, found)
            tasks.append(found)
        return Hand(tasks, dealer.demand.criteria, None)


@dataclass(frozen=True)
class _Dealer:
    project: Project
    annotator: Annotator
    demand: Demand
    now: datetime
    practice: bool

    def lease(self) -> Task | Idle:
        batches = list(Batch.stored.filter(project=self.project, size__gt=0))
        if not batches or not self.demand.criteria:
            return Idle.NO_CRITERIA if batches else Idle.NO_ITEMS
        reasons = {Idle.LABELLED}
        for batch in batches:
            allowed = budget.allowance(self.project, batch, self.demand.labels_per_item)
            if allowed is not None and batch.tasks_done >= allowed:
                if _has_work(batch):
                    reasons.add(Idle.BUDGET)
            elif allowed is not None and batch.tasks_done + self._leases(batch).count() >= allowed:
                reasons.add(Idle.HELD)
            elif task := self._test(batch, batches) or self._resume(batch) or self._start(batch):
                return task
            elif _unfinished(batch).exists():
                reasons.add(Idle.HELD if self._leases(batch).exists() else Idle.OTHERS)
        if self.project.intakes.exclude(state=Intake.State.ROUTED).exists():
            reasons.add(Idle.PREPARING)
        return next(reason for reason in Idle if reason in reasons)

    def _leases(self, batch: Batch) -> QuerySet[Task]:
        team = Annotator.objects.filter(project=self.project)
        return Task.objects.filter(annotator__in=team, expires__gt=self.now, batch=batch)

    def _give(self, item: int, batch: Batch, purpose: str, *, again: bool) -> Task:
        """With `again`, the person may have had the item before. Their old task is reopened, with its sides."""
        fields: dict[str, Any] = {"batch": batch, "purpose": purpose, "state": Task.State.OPEN, "flagged": False}
        fields |= {"rubric": self.project.rubric, "served": timezone.now(), "expires": self.now + LEASE}
        key: dict[str, Any] = {"item_id": item, "annotator": self.annotator}
        if again and Task.objects.filter(**key).update(**fields):
            return Task.objects.get(**key)
        return Task.objects.create(**key, **fields, swapped=_random.random() < 0.5)

    def _test(self, batch: Batch, batches: list[Batch]) -> Task | None:
        """A practice item for a newcomer or, now and then, a hidden check: a firm item that they have not seen."""
        mine, rounds = self.annotator.tasks, self.project.practice * self.practice
        if rounds and len(mine.values("pk")[:rounds]) < rounds and not mine.exclude(purpose="practice").exists():
            purpose = Task.Purpose.PRACTICE
        elif _random.random() < self.project.check_share:
            purpose = Task.Purpose.CHECK
        else:
            return None
        firm = Item.stored.filter(standing__gt="", standing=Item.Standing.FIRM, batch__in=batches, wanted=0)
        unseen = firm.filter(~Exists(mine.filter(item=OuterRef("pk")))).values_list("pk", flat=True)
        item = (list(unseen.filter(v__gte=_random.random())[:1]) or list(unseen[:1])) if _has_work(batch) else []
        return self._give(item[0], batch, purpose, again=False) if item else None

    def _resume(self, batch: Batch) -> Task | None:
        """An item picked earlier that wants a label: its lease ended, it was skipped, or it needs another opinion.

        These come first because the estimate stops at the first picked item that has no label.
        """
        waiting = _unfinished(batch)
        tasks = Task.objects.filter(item=OuterRef("pk"))
        leases = tasks.filter(expires__gt=self.now).values("item").annotate(count=Count("*")).values("count")
        theirs = tasks.filter(annotator=self.annotator).exclude(expires__lte=self.now).exclude(state=Task.State.RETIRED)
        open_to_them = waiting.filter(~Exists(theirs), wanted__gt=Coalesce(Subquery(leases), 0))
        for item, asked in open_to_them.order_by("turn").values_list("pk", "asked")[:1]:
            return self._give(item, batch, Task.Purpose.REVIEW if asked else Task.Purpose.QUEUE, again=True)
        return None

    def _start(self, batch: Batch) -> Task | None:
        first_fresh = list(_fresh(batch).order_by("u").values_list("pk", flat=True)[:1])
        if not first_fresh:
            return None
        unclaimed = Item.stored.filter(batch=batch, claim__isnull=True, priority__isnull=False)
        unclaimed, share = unclaimed.order_by("-priority", "v"), self.project.audit_share
        if share is None:
            priorities = unclaimed.values_list("priority", flat=True)
            share = schedule.default_share(precise=batch.precise, flat=priorities.first() == priorities.last())
        turn = batch.turns + 1
        pick = schedule.pick(turn, share, first_fresh, _walk(unclaimed))
        if pick is None:
            return None
        for claims in db.chunks(pick.claims):
            Item.stored.filter(pk__in=claims).update(claim=turn)
        Item.stored.filter(pk=pick.item).update(turn=turn, wanted=self.demand.labels_per_item)
        Batch.stored.filter(pk=batch.pk).update(turns=F("turns") + 1)
        return self._give(pick.item, batch, Task.Purpose.QUEUE, again=True)


def _fresh(batch: Batch) -> QuerySet[Item]:
    return Item.stored.filter(batch=batch, wanted__isnull=True, priority__isnull=False)


def _unfinished(batch: Batch) -> QuerySet[Item]:
    return Item.stored.filter(batch=batch, wanted__gt=0)


def _has_work(batch: Batch) -> bool:
    return _fresh(batch).exists() or _unfinished(batch).exists()


def _walk(unclaimed: QuerySet[Item]) -> Iterator[tuple[int, bool]]:
    """Reads in growing pages: the walk is usually a step or two, but can cross many imported labels."""
    start, size = 0, 32
    while page := list(unclaimed.values_list("pk", "wanted")[start : start + size]):
        yield from ((pk, wanted is None) for pk, wanted in page)
        start, size = start + size, size * 8
