"""Finishing a task: a label, a skip, or an undo. Each is safe to repeat."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Exists, F, OuterRef
from django.utils import timezone

from annotations import db
from annotations.demand import Demand, recount, recount_project
from annotations.errors import InputError, quoted
from annotations.models import Batch, Content, Criterion, Label, Project, Task
from annotations.queue import LEASE
from annotations.scales import Kind
from annotations.texts import Texts

SLOTS = ("first", "tie", "second")
MAX_NOTE = 5000
MAX_SECONDS = 4 * 3600
MAX_UNREPORTED_SECONDS = 300
"""A client that reports no active time is charged the time since the task was served, up to this."""


def shown_values(criterion: Criterion) -> tuple[str, ...]:
    """The answers that an annotator can give. For a pair they name the slots, since the sides are shuffled."""
    return SLOTS if criterion.kind == Kind.PAIR else criterion.scale.values


def shown_texts(task: Task) -> Texts:
    """The item's texts, with a pair's responses in this task's order."""
    texts = Texts.load(Content.objects.values_list("body", flat=True).get(item=task.item_id))
    if task.swapped:
        texts.responses.reverse()
    return texts


def _stored_value(criterion: Criterion, answer: Any, swapped: bool) -> str:
    shown = [value.casefold() for value in shown_values(criterion)]
    spelled = str(int(answer) if isinstance(answer, float) and answer.is_integer() else answer).strip().casefold()
    if spelled not in shown:
        allowed = ", ".join(SLOTS) if criterion.kind == Kind.PAIR else criterion.scale
        raise InputError(f"{quoted(answer)} is not a value of {quoted(criterion.name)}. Use {allowed}.")
    position = shown.index(spelled)
    return criterion.values[-1 - position if swapped and criterion.kind == Kind.PAIR else position]


def label(
    task: Task, answers: Mapping[str, Any], *, seconds: float | None = None, note: str = "", partial: bool = False
) -> None:
    """Stores an answer for each criterion, even if the lease has ended. A different answer replaces the earlier one.

    With `partial`, answers to a list of criteria that has since changed are kept as far as they still apply, and the
    task is served again for the rest.
    """
    _check(seconds, note)
    with db.locked(task.annotator.project_id) as project:
        demand = Demand.of(project)
        criteria = {criterion.name: criterion for criterion in demand.criteria}
        if set(answers) != set(criteria) and not partial:
            raise InputError(f"Give one value for each criterion, and no others: {', '.join(criteria)}.")
        values = {
            c.pk: _stored_value(c, answers[name], task.swapped) for name, c in criteria.items() if name in answers
        }
        mine = Label.stored.filter(item=task.item_id, annotator=task.annotator_id, current=True)
        before = dict(mine.values_list("criterion", "value"))
        changed = {criterion: value for criterion, value in values.items() if before.get(criterion) != value}
        now = timezone.now()
        if seconds is None:
            seconds = 0 if before else min((now - task.served).total_seconds(), MAX_UNREPORTED_SECONDS)
        if before:
            mine.filter(criterion__in=changed).update(current=False)
        Label.stored.bulk_create(
            Label(
                item_id=task.item_id,
                annotator_id=task.annotator_id,
                criterion_id=criterion,
                value=value,
                source=Label.Source.QUEUE,
                seconds=seconds / len(changed),
            )
            for criterion, value in changed.items()
        )
        complete = len(before | values) == len(criteria)
        Task.objects.filter(pk=task.pk).update(
            state=Task.State.DONE if complete else Task.State.OPEN,
            expires=None if complete else now,
            note=note or F("note"),
        )
        if changed:
            _settle(task, demand, tasks_done=int(not before), seconds=seconds)
        else:
            recount(demand, [task.item_id])


def skip(task: Task, *, note: str = "") -> None:
    """Passes the item to someone else. It costs nothing from the budget."""
    _check(None, note)
    with db.locked(task.annotator.project_id) as project:
        still_open = Task.objects.filter(pk=task.pk, state=Task.State.OPEN)
        if still_open.update(state=Task.State.SKIPPED, expires=None, note=note):
            _settle(task, Demand.of(project))


def undo(task: Task) -> None:
    """Withdraws the label or skip, and leases the item to the same person again. The history keeps the label."""
    with db.locked(task.annotator.project_id) as project:
        Task.objects.filter(pk=task.pk).update(state=Task.State.OPEN, expires=timezone.now() + LEASE)
        mine = Label.stored.filter(item=task.item_id, annotator=task.annotator_id, current=True)
        _settle(task, Demand.of(project), tasks_done=-bool(mine.update(current=False)))


def reopen(project: Project) -> None:
    """After a criterion is added, lets people return to the items that they have labelled without it."""
    theirs = Label.objects.filter(item=OuterRef("item"), annotator=OuterRef("annotator"), current=True)
    done = Task.objects.filter(annotator__project=project, state=Task.State.DONE)
    for criterion in Criterion.objects.filter(project=project):
        with db.locked(project.pk):
            lacking = done.filter(~Exists(theirs.filter(criterion=criterion)))
            lacking.update(state=Task.State.OPEN, expires=timezone.now())
    recount_project(project)


def _check(seconds: float | None, note: str) -> None:
    if seconds is not None and not 0 <= seconds <= MAX_SECONDS:
        raise InputError(f"seconds must be between 0 and {MAX_SECONDS}.")
    if len(note) > MAX_NOTE or "\0" in note:
        raise InputError(f"A note is plain text of at most {MAX_NOTE:,} characters.")


def _settle(task: Task, demand: Demand, *, tasks_done: int = 0, seconds: float = 0) -> None:
    recount(demand, [task.item_id])
    Batch.stored.filter(pk=task.item.batch_id).update(
        tasks_done=F("tasks_done") + tasks_done, seconds=F("seconds") + seconds
    )
    db.touch(task.annotator.project_id)
