"""Finishing a task: a label, a skip, or an undo. Each is safe to repeat."""

import re
from collections.abc import Mapping
from typing import Any

from django.db.models import Exists, OuterRef
from django.utils import timezone

from annotations import db, sql
from annotations.demand import Demand, held, recount, recount_project
from annotations.errors import InputError, quoted
from annotations.models import Criterion, Label, Project, Task
from annotations.queue import LEASE
from annotations.scales import Kind
from annotations.texts import Texts

SLOTS = ("first", "tie", "second")
MAX_NOTE = 5000
MAX_SECONDS = 4 * 3600
MAX_UNREPORTED_SECONDS = 300
"""A client that reports no active time is charged the time since the task was served, up to this."""

_OWN = "item_id = %s AND annotator_id = %s AND source NOT IN ('ruling', 'correction')"
_WITHDRAW = f'UPDATE annotations_label SET "current" = FALSE WHERE {_OWN} AND "current"'


def shown_values(criterion: Criterion) -> tuple[str, ...]:
    """The answers that an annotator can give. For a pair they name the slots, since the sides are shuffled."""
    return SLOTS if criterion.kind == Kind.PAIR else criterion.scale.values


def shown_texts(task: Task) -> Texts:
    """The item's texts, with a pair's responses in this task's order."""
    texts = Texts.load(sql.rows("SELECT body FROM annotations_content WHERE item_id = %s", task.item_id)[0][0])
    if task.swapped:
        texts.responses.reverse()
    return texts


def shown_value(criterion: Criterion, value: str, swapped: bool) -> str:
    position = criterion.scale.index[value]
    return shown_values(criterion)[-1 - position if swapped and criterion.kind == Kind.PAIR else position]


def stored_value(criterion: Criterion, answer: Any, swapped: bool) -> str:
    """The value that an answer stands for. This is the one place where a pair's slots become its responses."""
    spelled = str(int(answer) if isinstance(answer, float) and answer.is_integer() else answer).strip().casefold()
    for value in criterion.values:
        if shown_value(criterion, value, swapped).casefold() == spelled:
            return str(value)
    allowed = ", ".join(SLOTS) if criterion.kind == Kind.PAIR else criterion.scale
    raise InputError(f"{quoted(answer)} is not a value of {quoted(criterion.name)}. Use {allowed}.")


def label(
    task: Task,
    answers: Mapping[str, Any],
    *,
    seconds: float | None = None,
    note: str = "",
    flagged: bool = False,
    rubric: int | None = None,
) -> None:
    """Stores an answer for each criterion, even if the lease has ended. A different answer replaces the earlier one.

    A page gives the `rubric` version that it drew, which can be older than the task. Answers to an earlier list of
    criteria are kept as far as they still apply, and the task is served again for the rest.
    """
    _check(seconds, note)
    with held(task.annotator.project_id) as (project, demand):
        now = timezone.now()
        criteria = {criterion.name: criterion for criterion in demand.criteria}
        seen = min(task.rubric if rubric is None else rubric, project.rubric)
        outdated = rubric is not None or seen < project.rubric
        if answers.keys() != criteria.keys() and not (outdated and answers.keys() & criteria.keys()):
            raise InputError(f"Give one value for each criterion, and no others: {', '.join(criteria)}.")
        values = {c.pk: stored_value(c, answers[name], task.swapped) for name, c in criteria.items() if name in answers}
        now_stands = """SELECT state, note, (SELECT purged FROM annotations_item WHERE id = item_id)
            FROM annotations_task WHERE id = %s"""
        ((state, earlier_note, purged),) = sql.rows(now_stands, task.pk)
        retired = seen < project.fresh_from or state == Task.State.RETIRED
        # Someone who has since seen the others' labels or the verdict is no longer blind.
        discounted = retired or state == Task.State.BARRED
        current = task.counts and not discounted

        mine = f'SELECT criterion_id, value FROM annotations_label WHERE {_OWN} AND "current" = %s AND retired = %s'
        before = dict(sql.rows(f"{mine} ORDER BY id", task.item_id, task.annotator_id, current, retired))
        changed = {criterion: value for criterion, value in values.items() if before.get(criterion) != value}
        if before and changed:
            check_not_archived(project)
        if seconds is None:
            seconds = 0 if before else min((now - task.served).total_seconds(), MAX_UNREPORTED_SECONDS)
        shared = {"item_id": task.item_id, "annotator_id": task.annotator_id, "source": task.purpose, "rubric": seen}
        shared |= {"swapped": task.swapped, "current": current, "retired": retired, "created": now}
        for criterion, value in changed.items():
            if criterion in before and current:
                sql.run(f"{_WITHDRAW} AND criterion_id = %s", task.item_id, task.annotator_id, criterion)
            sql.insert(Label, criterion_id=criterion, value=value, seconds=seconds / len(changed), **shared)
        if discounted:
            return
        ending = (Task.State.DONE, None) if len(before | values) == len(criteria) else (Task.State.OPEN, now)
        finish = "UPDATE annotations_task SET state = %s, expires = %s, note = %s, flagged = %s WHERE id = %s"
        sql.run(finish, *ending, "" if purged else note or earlier_note, flagged, task.pk)
        _settle(task, demand, tasks_done=int(bool(changed) and not before), seconds=seconds * bool(changed))


def skip(task: Task, *, note: str = "", flagged: bool = False) -> None:
    """Passes the item to someone else. It costs nothing from the budget."""
    _check(None, note)
    with held(task.annotator.project_id) as (_, demand):
        still_open = Task.objects.filter(pk=task.pk, state=Task.State.OPEN)
        state = Task.State.SKIPPED if task.counts else Task.State.BARRED
        if still_open.update(state=state, expires=None, note=note, flagged=flagged):
            _settle(task, demand)


def undo(task: Task) -> None:
    """Withdraws the label or skip, and leases the item to the same person again. The history keeps the label."""
    with held(task.annotator.project_id) as (project, demand):
        check_not_archived(project)
        finished = Task.objects.filter(pk=task.pk, state__in=(Task.State.DONE, Task.State.SKIPPED), item__purged=0)
        if finished.update(state=Task.State.OPEN, expires=timezone.now() + LEASE):
            withdrawn = sql.run(_WITHDRAW, task.item_id, task.annotator_id)
            _settle(task, demand, tasks_done=-bool(withdrawn))


def reopen(project: Project) -> None:
    """After a criterion is added, lets people return to the items that they have labelled without it."""
    theirs = Label.objects.filter(item=OuterRef("item"), annotator=OuterRef("annotator"), current=True)
    done = Task.objects.filter(annotator__project=project, state=Task.State.DONE, purpose__in=("queue", "review"))
    done = done.filter(item__purged=0)
    for criterion in Criterion.objects.filter(project=project):
        with db.locked(project.pk):
            lacking = done.filter(~Exists(theirs.filter(criterion=criterion)))
            lacking.update(state=Task.State.OPEN, expires=timezone.now())
    recount_project(project)


def check_not_archived(project: Project) -> None:
    if project.archived:
        raise InputError("This project is archived, so its labels cannot change. A lead can restore it under Settings.")


def _check(seconds: float | None, note: str) -> None:
    if seconds is not None and not 0 <= seconds <= MAX_SECONDS:
        raise InputError(f"seconds must be between 0 and {MAX_SECONDS}.")
    if len(note) > MAX_NOTE or re.search("[\0\ud800-\udfff]", note):
        raise InputError(f"A note is plain text of at most {MAX_NOTE:,} characters.")


def _settle(task: Task, demand: Demand, *, tasks_done: int = 0, seconds: float = 0) -> None:
    recount(demand, [task.item_id])
    charge = "UPDATE annotations_batch SET tasks_done = tasks_done + %s, seconds = seconds + %s WHERE id = %s"
    sql.run(charge, tasks_done, seconds, task.batch_id)
    db.touch(task.annotator.project_id)
