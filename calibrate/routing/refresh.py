"""Bringing a project's queue up to date. The worker runs this periodically, and commands run it before they return."""

from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from functools import partial

import numpy as np
from django.utils import timezone

from annotations import bulk, db, demand, leases
from annotations.models import Batch, Criterion, Intake, Item, Label, Project
from annotations.writer import Writer
from calibrate import intakes, jobs
from calibrate.models.jobs import Job
from calibrate.models.routing import Routing
from calibrate.reports import agreement
from calibrate.reports.frames import Frame
from calibrate.routing import learning, priorities
from calibrate.routing.choices import active_judge, routing_of
from judges import summaries
from judges.models import Summary, Verdict


class Order:
    """The project's present rule for priorities."""

    def __init__(self, project: Project) -> None:
        self.project, self.judge = project, active_judge(project)
        self.strategy = routing_of(project).strategy
        # A criterion that only people rate would make every item the most uncertain of all.
        summarised = Summary.objects.filter(judge=self.judge)
        criteria = Criterion.objects.filter(project=project).values_list("pk", flat=True)
        self.criteria = [pk for pk in criteria if summarised.filter(criterion=pk).exists()]

    def __str__(self) -> str:
        return f"{self.strategy}:{self.judge and self.judge.pk}:{len(self.criteria)}:{self.project.fresh_from}"

    def apply(self, item_ids: Sequence[int]) -> None:
        """Sets the priorities of a sorted chunk of items: the greatest over each one's criteria."""
        values = np.zeros(len(item_ids))
        chunk, judge = bulk.among("item", item_ids), bulk.unseen(self.judge.pk if self.judge else 0)
        for criterion in self.criteria if self.strategy != "random" else ():
            rows = Summary.objects.filter(chunk, judge=judge, criterion=bulk.unseen(criterion))
            found = np.array(list(rows.values_list("item", "entropy", "gap")), dtype=float).reshape(-1, 3)
            entropy, gap = np.full((2, len(item_ids)), np.nan)
            positions = np.searchsorted(item_ids, found[:, 0])
            entropy[positions], gap[positions] = found[:, 1], found[:, 2]
            values = np.maximum(values, priorities.by_entropy(entropy, gap))
        for start in range(0, len(item_ids), db.LOCKED_CHUNK):
            part = slice(start, start + db.LOCKED_CHUNK)
            with db.locked(self.project.pk):
                bulk.update(Item, "priority", item_ids[part], values[part].tolist())
                Item.stored.filter(bulk.among("pk", item_ids[part]), purged__gt=0).update(priority=None)


def absorb(intake: Intake, progress: Callable[[str], None] = lambda _: None) -> None:
    """Summarises a published intake's verdicts and lets its items into the queue."""
    project = intake.project
    verdicts = Verdict.stored.filter(intake=intake)
    judges = list(verdicts.values_list("judge", flat=True).distinct())
    judged = bulk.items_of(verdicts)
    demand.recount_items(project, bulk.items_of(Label.stored.filter(intake=intake)))
    order, done = None, 0
    with Writer() as writer:
        for chunk in db.chunks(judged):
            summaries.refresh(project, judges, chunk)
            order = order or Order(project)
            writer.submit(order.apply, chunk)
            progress(f"Measured the uncertainty of {(done := done + len(chunk)):,} of {len(judged):,} items")
    # A later chunk can bring the first verdicts on a criterion, which changes the rule.
    ordered = judged if str(order) == str(Order(project)) else ()
    reorder(project, {*judged, *Item.stored.filter(intake=intake).values_list("pk", flat=True)}, ordered)
    bulk.analyse()
    Intake.objects.filter(pk=intake.pk).update(state=Intake.State.ROUTED)
    db.touch(project.pk)


def reorder(project: Project, item_ids: Iterable[int] = (), ordered: Iterable[int] = ()) -> None:
    """Sets the priorities of these items from their summaries or, if the rule itself has changed, of every item.

    Those in `ordered` have just had theirs set by the present rule.
    """
    changed = set(item_ids)
    order, routing = Order(project), Routing.objects.get_or_create(project=project)[0]
    if routing.ordered_by != str(order):
        unclaimed = Item.objects.filter(batch__project=project, claim=None, priority__isnull=False)
        changed.update(unclaimed.values_list("pk", flat=True))
    for chunk in db.chunks(sorted(changed.difference(ordered))):
        order.apply(chunk)
    Routing.objects.filter(project=project).update(ordered_by=str(order))


def catch_up(project: Project) -> None:
    """Rolls back or finishes the imports whose process died."""
    intakes.sweep(project)
    for intake in project.intakes.filter(state=Intake.State.PUBLISHED, lease_until__lt=timezone.now()):
        with leases.heartbeat(Intake.objects.filter(pk=intake.pk)):
            absorb(intake)


def learn(project: Project, progress: Callable[[str], None] = lambda _: None) -> None:
    order = Order(project)
    if order.strategy == "learned":
        learning.refit(order, progress)
    else:
        learning.forget(project)


def _rest(took: timedelta) -> timedelta:
    """How long the worker then leaves a project alone, so that few labelling steps ever compete with it."""
    return max(10 * took, min(30 * took, timedelta(seconds=30)))


def route(project: Project, progress: Callable[[str], None] = lambda _: None) -> None:
    started = timezone.now()
    catch_up(project)
    project.refresh_from_db()
    reorder(project)
    learn(project, progress)
    _ease_audit(project)
    ended = timezone.now()
    Routing.objects.filter(project=project).update(revision=project.revision, not_before=ended + _rest(ended - started))


def route_job(job: Job) -> None:
    route(job.project, partial(jobs.tell, job))


def settle(project: Project, progress: Callable[[str], None] = lambda _: None) -> None:
    """Routes the project unless nothing has changed, so that a command needs no worker. Reloads `project`."""
    catch_up(project)
    project.refresh_from_db()
    if routing_of(project).revision != project.revision:
        route(project, progress)
        project.refresh_from_db()


def _ease_audit(project: Project) -> None:
    """Marks, for good, each batch whose accuracy is known to within PRECISE_WIDTH on every judged criterion."""
    judge = active_judge(project)
    if judge is None or project.audit_share is not None:
        return
    for batch in Batch.objects.filter(project=project, precise=False, tasks_done__gt=0):
        frame = Frame(project, batch)
        readings = (agreement.Reading(frame, criterion, judge) for criterion in frame.criteria)
        widths = [reading.accuracy_width() for reading in readings if reading.verdicts.judged.any()]
        if widths and max(widths) <= priorities.PRECISE_WIDTH:
            Batch.objects.filter(pk=batch.pk).update(precise=True)
