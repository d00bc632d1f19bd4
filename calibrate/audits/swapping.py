"""Swap-and-agree: a judge's pairs count as ties unless both orders agree. Its verdicts themselves do not change."""

from annotations import activity, db
from annotations.errors import InputError
from annotations.models import Project, User
from calibrate import jobs
from calibrate.models.jobs import Job
from judges.models import Judge, Summary


def switch(judge: Judge, on: bool, user: User | None = None, *, now: bool = False) -> None:
    """Its verdicts are pooled again: `now`, or else by a worker."""
    if not judge.project.pairs:
        raise InputError("Swap-and-agree is for pairs, and this project holds none.")
    Judge.objects.filter(pk=judge.pk).update(swap_and_agree=on)
    activity.record(judge.project, user, f"Turned swap-and-agree {'on' if on else 'off'} for {judge.name}.")
    if now:
        _repool(judge.project, judge.pk)
    else:
        jobs.start(judge.project, repool_job, key=str(judge.pk))


def is_pending(judge: Judge) -> bool:
    return Job.objects.filter(handler=jobs.path_of(repool_job), key=str(judge.pk), lease_until__isnull=False).exists()


def repool_job(job: Job) -> None:
    _repool(job.project, int(job.key))


def _repool(project: Project, pk: int) -> None:
    from calibrate.routing import refresh  # NumPy stays out of start-up.
    from judges import summaries

    applied = None
    # The setting may be changed again while this runs.
    while (wanted := Judge.objects.filter(pk=pk, swap_and_agree=True).exists()) != applied:
        items = sorted(set(Summary.objects.filter(judge=pk).values_list("item", flat=True)))
        for chunk in db.chunks(items):
            summaries.refresh(project, [pk], chunk)
        refresh.reorder(project, items)
        db.touch(project.pk)
        applied = wanted
