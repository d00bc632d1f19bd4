"""Leasing items to annotators. `schedule` chooses; priorities are set elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from math import inf
from random import SystemRandom
from typing import Any
from uuid import UUID, uuid4

from django.db.models import Exists, OuterRef
from django.utils import timezone

from annotations import budget, db, schedule, sql
from annotations.demand import Demand, held, recount_project
from annotations.models import Annotator, Batch, Criterion, Intake, Item, Project, Task, User

LEASE = timedelta(minutes=15)

# Each matches one of Item's partial indexes.
_FRESH = "batch_id = %s AND wanted IS NULL AND priority IS NOT NULL"
_UNCLAIMED = "batch_id = %s AND claim IS NULL AND priority IS NOT NULL"
_UNFINISHED = "batch_id = %s AND wanted > 0"
# The audit's next item, and whether the priorities are flat.
_HEAD = f"""SELECT (SELECT id FROM annotations_item WHERE {_FRESH} ORDER BY u LIMIT 1),
    (SELECT priority FROM annotations_item WHERE {_UNCLAIMED} ORDER BY priority LIMIT 1)
    = (SELECT priority FROM annotations_item WHERE {_UNCLAIMED} ORDER BY priority DESC LIMIT 1)"""
_OWED = f"""SELECT (SELECT sum(wanted) FROM annotations_item WHERE {_UNFINISHED}),
    (SELECT count(*) FROM annotations_membership AS member WHERE project_id = %s AND role = 'annotator'
        AND NOT EXISTS (SELECT 1 FROM annotations_annotator
                        WHERE project_id = member.project_id AND user_id = member.user_id AND set_aside))
    + (SELECT count(*) FROM annotations_invitation WHERE project_id = %s AND role = 'annotator' AND expires > %s)"""

_random = SystemRandom()


class Idle(StrEnum):
    """Why there is nothing to label."""

    ARCHIVED = "This project is archived. A lead can restore it under Settings."
    SET_ASIDE = "Your labelling in this project is paused. Ask its lead."
    NO_ITEMS = "Nothing has been imported yet. A lead needs to import items first."
    NO_CRITERIA = "This project has no criteria yet. A lead needs to add one under Settings."
    PREPARING = "New items are being prepared. Try again in a moment."
    HELD = "Other people hold the last items. Any that they leave will come back within 15 minutes."
    KEPT = (
        "The rest of the budget is kept for the other annotators' labels on these items. A lead can raise it, or ask "
        "for fewer labels an item, under Settings."
    )
    BUDGET = "The labelling budget is spent. A lead can raise it under Settings."
    OTHERS = "The remaining items need a label from someone other than you, or a lead's ruling under Disputes."
    LABELLED = "Every item has its labels or was skipped. More will appear here when a lead imports them."


@dataclass(frozen=True)
class Hand:
    """The tasks that an annotator holds, oldest first, and why there are no more if there are too few."""

    tasks: list[Task]
    criteria: list[Criterion]
    idle: Idle | None


def annotator_for(project: Project, user: User) -> Annotator:
    """The user as one of the people whom the queue counts on."""
    for annotator in sql.fetch(Annotator, "project_id = %s AND user_id = %s AND active", project.pk, user.pk):
        return annotator
    with db.locked(project.pk) as current:
        before, joining = Demand.of(current), {"name": user.email, "active": True}
        annotator, _ = Annotator.objects.update_or_create(project=project, user=user, defaults=joining)
        after = Demand.of(current)
    if (before.labels_per_item, before.overlap) != (after.labels_per_item, after.overlap):
        recount_project(project)
    return annotator


def deal(annotator: Annotator, size: int = 1, *, practice: bool = False) -> Hand:
    """Renews the annotator's leases and adds tasks until they hold `size`. The newest batch is served first.

    Only a caller that can show feedback asks for `practice`.
    """
    with held(annotator.project_id) as (project, demand):
        dealer = _Dealer(project, annotator, demand, timezone.now(), practice)
        if project.archived or annotator.pk in dealer.demand.set_aside:
            return Hand([], dealer.demand.criteria, Idle.ARCHIVED if project.archived else Idle.SET_ASIDE)
        tasks = sql.fetch(Task, "annotator_id = %s AND expires > %s ORDER BY served", annotator.pk, dealer.now)[:size]
        if aging := [task.pk for task in tasks if task.expires and task.expires < dealer.now + LEASE * 0.9]:
            Task.objects.filter(pk__in=aging).update(expires=dealer.now + LEASE)
        while len(tasks) < size:
            found = dealer.lease()
            if isinstance(found, Idle):
                return Hand(tasks, dealer.demand.criteria, found)
            tasks.append(found)
        return Hand(tasks, dealer.demand.criteria, None)


def release(annotator: Annotator) -> None:
    """The page has closed. Its leases end soon, but not at once, in case it is only being reloaded."""
    soon = timezone.now() + timedelta(seconds=20)
    Task.objects.filter(annotator=annotator, expires__gt=soon).update(expires=soon)


@dataclass(frozen=True)
class _Dealer:
    project: Project
    annotator: Annotator
    demand: Demand
    now: datetime
    practice: bool

    def lease(self) -> Task | Idle:
        batches = sql.fetch(Batch, "project_id = %s AND size > 0 ORDER BY id DESC", self.project.pk)
        if not batches or not self.demand.criteria:
            return Idle.NO_CRITERIA if batches else Idle.NO_ITEMS
        reasons = {Idle.LABELLED}
        for batch in batches:
            found = self._from(batch, batches)
            if isinstance(found, Task):
                return found
            reasons.add(found)
        if self.project.intakes.exclude(state=Intake.State.ROUTED).exists():
            reasons.add(Idle.PREPARING)
        return next(reason for reason in Idle if reason in reasons)

    def _from(self, batch: Batch, batches: list[Batch]) -> Task | Idle:
        room = budget.room(self.project, batch)
        pays = room.labels == inf or room.labels > self._leases(batch)
        opens = pays and room.items > 0 and (room.labels == inf or room.labels > self._promised(batch))
        if task := (opens and self._test(batch, batches)) or self._resume(batch, free_only=not pays):
            return task
        if opens and (task := self._start(batch)):
            return task
        unfinished = _any(_UNFINISHED, batch)
        if unfinished and room.labels and self._leases(batch):
            return Idle.HELD
        if not opens and (_any(_FRESH, batch) or (unfinished and not pays)):
            return Idle.KEPT if pays and room.items > 0 else Idle.BUDGET
        return Idle.OTHERS if unfinished else Idle.LABELLED

    def _promised(self, batch: Batch) -> int:
        """The labels that picked items still want, which a quick annotator must leave in the budget for the others.

        That includes those of annotators who have been invited, and have not yet started.
        """
        if self.project.labels_per_item == 1:
            return 0
        ((wanted, team),) = sql.rows(_OWED, batch.pk, self.project.pk, self.project.pk, self.now)
        to_come = max(0, min(self.project.labels_per_item, team) - self.demand.labels_per_item)
        return (wanted or 0) + batch.turns * to_come

    def _leases(self, batch: Batch) -> int:
        live = """SELECT count(*) FROM annotations_task WHERE expires > %s AND batch_id = %s
            AND annotator_id IN (SELECT id FROM annotations_annotator WHERE project_id = %s AND active)"""
        return sql.rows(live, self.now, batch.pk, self.project.pk)[0][0]

    def _give(self, item: int, batch: Batch, purpose: str) -> Task:
        """If the person has had the item before, their old task is reopened, with its sides."""
        fields: dict[str, Any] = {"batch_id": batch.pk, "purpose": purpose, "state": Task.State.OPEN, "flagged": False}
        fields |= {"rubric": self.project.rubric, "served": timezone.now(), "expires": self.now + LEASE}
        renewed = ", ".join(f"{name} = excluded.{name}" for name in fields)
        fields |= {"id": uuid4(), "item_id": item, "annotator_id": self.annotator.pk, "note": ""}
        fields["swapped"] = _random.random() < 0.5
        reopening = f"ON CONFLICT (item_id, annotator_id) DO UPDATE SET {renewed} RETURNING id, swapped, note"
        ((pk, swapped, note),) = sql.insert(Task, reopening, **fields).fetchall()
        return Task(**fields | {"id": UUID(str(pk)), "swapped": bool(swapped), "note": note})

    def _test(self, batch: Batch, batches: list[Batch]) -> Task | None:
        """A practice item for a newcomer or, now and then, a hidden check: a firm item that they have not seen."""
        rounds = self.project.practice * self.practice
        if not rounds and not self.project.check_share:
            return None
        mine = self.annotator.tasks
        if rounds and len(mine.values("pk")[:rounds]) < rounds and not mine.exclude(purpose="practice").exists():
            purpose = Task.Purpose.PRACTICE
        elif _random.random() < self.project.check_share:
            purpose = Task.Purpose.CHECK
        else:
            return None
        firm = Item.stored.filter(standing__gt="", standing=Item.Standing.FIRM, batch__in=batches, wanted=0)
        unseen = firm.filter(~Exists(mine.filter(item=OuterRef("pk")))).values_list("pk", flat=True)
        item = (list(unseen.filter(v__gte=_random.random())[:1]) or list(unseen[:1])) if _has_work(batch) else []
        return self._give(item[0], batch, purpose) if item else None

    def _resume(self, batch: Batch, *, free_only: bool) -> Task | None:
        """An item picked earlier that wants a label: its lease ended, it was skipped, or it needs another opinion.

        These come first because the estimate stops at the first picked item that has no label. Adding a new
        criterion's answer to one's own label is free, so a spent budget does not stop it.
        """
        theirs = 'EXISTS (SELECT 1 FROM annotations_label WHERE item_id = item.id AND annotator_id = %s AND "current")'
        open_to_them = f"""SELECT id, asked FROM annotations_item AS item WHERE {_UNFINISHED}
            AND NOT EXISTS (SELECT 1 FROM annotations_task WHERE item_id = item.id AND annotator_id = %s
                            AND (expires > %s OR (expires IS NULL AND state != 'retired')))
            AND wanted > (SELECT count(*) FROM annotations_task WHERE item_id = item.id AND expires > %s)
            AND (NOT %s OR {theirs}) ORDER BY turn LIMIT 1"""
        me = self.annotator.pk
        for item, asked in sql.rows(open_to_them, batch.pk, me, self.now, self.now, free_only, me):
            return self._give(item, batch, Task.Purpose.REVIEW if asked else Task.Purpose.QUEUE)
        return None

    def _start(self, batch: Batch) -> Task | None:
        ((first_fresh, flat),) = sql.rows(_HEAD, batch.pk, batch.pk, batch.pk)
        if first_fresh is None:
            return None
        share, turn = self.project.audit_share, batch.turns + 1
        if share is None:
            share = schedule.default_share(precise=batch.precise, flat=bool(flat))
        pick = schedule.pick(turn, share, [first_fresh], _walk(batch))
        if pick is None:
            return None
        for claims in db.chunks(pick.claims):
            sql.run(f"UPDATE annotations_item SET claim = %s WHERE id IN ({sql.marks(claims)})", turn, *claims)
        wanted = self.demand.labels_per_item
        sql.run("UPDATE annotations_item SET turn = %s, wanted = %s WHERE id = %s", turn, wanted, pick.item)
        sql.run("UPDATE annotations_batch SET turns = %s WHERE id = %s", turn, batch.pk)
        return self._give(pick.item, batch, Task.Purpose.QUEUE)


def _any(condition: str, batch: Batch) -> bool:
    return bool(sql.rows(f"SELECT 1 FROM annotations_item WHERE {condition} LIMIT 1", batch.pk))


def _has_work(batch: Batch) -> bool:
    return _any(_FRESH, batch) or _any(_UNFINISHED, batch)


def _walk(batch: Batch) -> Iterator[tuple[int, bool]]:
    """Reads in growing pages: the walk is usually a step or two, but can cross many imported labels."""
    walk = f"SELECT id, wanted IS NULL FROM annotations_item WHERE {_UNCLAIMED} ORDER BY priority DESC, v"
    start, size = 0, 4
    while page := sql.rows(f"{walk} LIMIT {size} OFFSET {start}", batch.pk):
        yield from page
        start, size = start + size, size * 8
