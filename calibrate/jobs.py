"""Background jobs, written once for both backends. A job must be safe to run again after its process dies."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from django.db import close_old_connections, connection, transaction
from django.db.models import F, Q
from django.utils import timezone
from django.utils.module_loading import import_string
from django_tasks import task

from annotations import leases
from annotations.errors import InputError
from annotations.models import Project
from calibrate.models.jobs import Job

log = logging.getLogger(__name__)

Handler = TypeVar("Handler", bound=Callable[[Job], Any])

MAX_ATTEMPTS = 10
CRASHED = "This stopped on an unexpected error. Try again; if it recurs, the server's log has the cause."

stopping = threading.Event()
"""Set once the worker has been asked to stop. A long job can look, and hand its work on."""
_in_worker = threading.Event()
_GRACE = 60


def path_of(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__name__}"


def long(handler: Handler) -> Handler:
    """Marks a handler that mostly waits on other servers. It gets a thread, and the worker goes on to other jobs."""
    handler.is_long = True  # type: ignore[attr-defined]
    return handler


def start(project: Project, handler: Callable[[Job], Any] | str, key: str = "", **arguments: Any) -> Job:
    """Has a worker call `handler(job)`, unless such a job is already unfinished. A dotted path saves an import."""
    path = handler if isinstance(handler, str) else path_of(handler)
    job, created = Job.objects.filter(lease_until__isnull=False).get_or_create(
        project=project, handler=path, key=key, defaults={"arguments": arguments, "lease_until": leases.lease_end()}
    )
    if created:
        # If the backend is down the job is still recorded, and `revive` sends it again.
        transaction.on_commit(lambda: perform.enqueue(job.pk), robust=True)
    return job


def tell(job: Job, progress: str) -> None:
    Job.objects.filter(pk=job.pk).update(progress=progress)


@task()
def perform(job_id: int) -> None:
    """Claims the job and runs it. A second delivery of the same job finds nothing to claim."""
    if not connection.in_atomic_block:
        close_old_connections()
    row = Job.objects.filter(pk=job_id)
    claimable = row.filter(Q(state=Job.State.WAITING) | Q(lease_until__lt=timezone.now()))
    if not claimable.update(state=Job.State.RUNNING, lease_until=leases.lease_end(), attempts=F("attempts") + 1):
        return
    job = row.select_related("project").get()
    if job.attempts > MAX_ATTEMPTS:
        row.update(lease_until=None, state=Job.State.FAILED, error=CRASHED)
    elif _in_worker.is_set() and getattr(import_string(job.handler), "is_long", False):
        threading.Thread(target=_carry_out_aside, args=[job], name=__name__, daemon=True).start()
    else:
        _carry_out(job)


@contextmanager
def as_worker() -> Iterator[None]:
    """Within this, long jobs are left to threads. On leaving, they are given a while to end."""
    _in_worker.set()
    try:
        yield
    finally:
        stopping.set()
        deadline = time.monotonic() + _GRACE
        for thread in threading.enumerate():
            if thread.name == __name__:
                thread.join(max(0, deadline - time.monotonic()))


def _carry_out_aside(job: Job) -> None:
    try:
        _carry_out(job)
    finally:
        connection.close()


def _carry_out(job: Job) -> None:
    row = Job.objects.filter(pk=job.pk)
    end = partial(row.update, lease_until=None)
    try:
        with leases.heartbeat(row.filter(lease_until__isnull=False)):
            result = import_string(job.handler)(job)
    except InputError as error:
        end(state=Job.State.FAILED, error=str(error).replace("\0", ""))
    except Exception:
        # The lease is left to lapse, so that the job is tried again: the database may only be restarting.
        log.exception("Job %s (%s) failed on attempt %s", job.pk, job.handler, job.attempts)
    else:
        end(state=Job.State.DONE, result=result)


def revive() -> None:
    """Sends again the jobs whose worker died, or that the backend may have lost."""
    lapsed = Job.objects.filter(lease_until__lt=timezone.now())
    for pk in list(lapsed.values_list("pk", flat=True)):
        if lapsed.filter(pk=pk).update(state=Job.State.WAITING, lease_until=leases.lease_end()):
            perform.enqueue(pk)
