"""A project's imports, and undoing one."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import NamedTuple

from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from annotations import activity, db, demand, leases
from annotations.errors import InputError, quoted
from annotations.models import Intake, Item, Label, Project, Task, User
from calibrate import intakes, jobs
from calibrate.files import uploads, withdrawing
from calibrate.files.outcome import Report
from calibrate.models.gold import GoldRow
from calibrate.models.jobs import Job
from judges.models import Answer, Run, Verdict


class Past(NamedTuple):
    when: datetime
    report: Report


def _reported(project: Project) -> QuerySet[Intake]:
    return project.intakes.exclude(state=Intake.State.STAGING).exclude(report={}).order_by("-pk")


def recent(project: Project, count: int = 50) -> list[Past]:
    return [Past(intake.created, Report(**intake.report)) for intake in _reported(project)[:count]]


def find(project: Project, number: int) -> Intake:
    if intake := 0 < number < 2**63 and _reported(project).filter(pk=number).first():
        return intake
    raise InputError(f"This project has no import {number}. It may have been undone already.")


def obstacle(intake: Intake) -> str | None:
    """Why the import cannot be undone now, if it cannot."""
    if intake.state != Intake.State.ROUTED or intake.project.intakes.filter(state=Intake.State.STAGING).exists():
        return "An import into this project is running. Try again when it has ended."
    if Run.objects.filter(version__judge__project=intake.project, lease_until__gt=timezone.now()).exists():
        return "A judge is running in this project. Pause it, or try again when it has finished."
    if intake.project.archived:
        return "This project is archived. Restore it under Settings first."
    labels = Label.stored.filter(item__intake=intake).exclude(intake=intake)
    if labels.filter(intake=None).exists():
        return "People have labelled some of its items since, and undoing it would delete their work."
    later = Verdict.stored.filter(item__intake=intake, intake__in=_reported(intake.project).filter(pk__gt=intake.pk))
    for rows in (labels, later):
        if number := rows.values_list("intake", flat=True).first():
            return f"Import {number} added verdicts or labels to its items. Undo that one first."
    items = Item.stored.filter(intake=intake)
    if items.filter(purged__gt=0).exists():
        return "Some of its items were purged. They stay, so that their texts cannot be imported again."
    frozen = GoldRow.objects.filter(item__in=items.values("pk"), gold_set__withdrawn=None)
    if name := frozen.values_list("gold_set__name", flat=True).first():
        return f"The gold set {quoted(name)} holds some of its items. Withdraw that set first."
    return None


def losses(intake: Intake) -> str:
    """What has been added to its items since, could not be had again for nothing, and would go with them."""
    paid = Answer.objects.filter(item__intake=intake, bought=True).exclude(status=Answer.Status.FAILED)
    noted = Task.objects.filter(Q(flagged=True) | ~Q(note=""), item__intake=intake).values("item").distinct().count()
    parts = []
    if count := paid.count():
        cost = paid.aggregate(cost=Sum("cost_usd"))["cost"]
        replies = f"{count:,} paid {'reply' if count == 1 else 'replies'} from judges"
        parts.append(f"{replies} (${cost:,.2f})" if cost and cost >= 0.005 else replies)
    if noted:
        parts.append(f"annotators' notes or flags on {noted:,} item{'s' * (noted != 1)}")
    return " and ".join(parts)


def _undoable(project: Project, number: int, discard: bool, resumed: bool = False) -> Intake:
    """`resumed` says that this undoing is what has unsettled the import."""
    intake = find(project, number)
    if resumed:
        intake.state = Intake.State.ROUTED
    if reason := obstacle(intake):
        raise InputError(f"This import cannot be undone. {reason}")
    if not discard and (lost := losses(intake)):
        raise InputError(f"Undoing this import would also delete {lost}. To go ahead, say to discard them (--discard).")
    return intake


def undo(
    project: Project,
    number: int,
    user: User | None = None,
    progress: Callable[[str], None] = lambda _: None,
    *,
    discard: bool = False,
) -> str:
    """The items leave the queue in chunks, one transaction hides the import, and then its rows are deleted in chunks.

    If the process dies before that transaction, the items return to the queue as after an import that died.
    """
    from calibrate.routing import refresh  # NumPy stays out of start-up.

    refresh.catch_up(project)
    row = Intake.objects.filter(pk=number)
    with db.locked(project.pk) as project:
        intake = _undoable(project, number, discard)
        row.update(state=Intake.State.PUBLISHED, lease_until=leases.lease_end())
    report = Report(**intake.report)
    done = f"Undid the import that had added {report.added()} to batch {quoted(report.batch)}."
    with leases.heartbeat(row):
        withdrawing.dequeue(intake, progress)
        progress("Restoring the queue and the figures")
        try:
            with db.locked(project.pk) as project:
                withdrawing.hide(project, _undoable(project, number, discard, resumed=True))
                activity.record(project, user, done)
        except InputError:
            refresh.absorb(intake)
            raise
        intakes.discard(number, progress)
    demand.recount_project(project)
    refresh.route(project, progress)
    return done


def start_undoing(project: Project, number: int, user: User, *, discard: bool) -> Job:
    """Refuses at once what the job would refuse."""
    _undoable(project, number, discard)
    return jobs.start(project, undo_job, key=str(number), undo=number, user=user.pk, discard=discard)


def undo_job(job: Job) -> None:
    """Its last word of progress says what it did."""
    number, user = job.arguments["undo"], User.objects.filter(pk=job.arguments["user"]).first()
    if job.attempts > 1 and not _reported(job.project).filter(pk=number).exists():
        intakes.discard(number, partial(jobs.tell, job))
        demand.recount_project(job.project)
        jobs.tell(job, "Undid the import.")
    else:
        jobs.tell(job, undo(job.project, number, user, partial(jobs.tell, job), discard=job.arguments["discard"]))


def jobs_of(project: Project) -> QuerySet[Job]:
    """Those that import files, and those that undo an import."""
    return Job.objects.filter(project=project, handler__in=map(jobs.path_of, (uploads.import_upload, undo_job)))
