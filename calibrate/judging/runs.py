"""Starting, steering and carrying out runs. Workers and the command do the same work, one process a version."""

import secrets
import time
from collections.abc import Callable, Sequence

from django.utils import timezone

from annotations import activity, db, leases
from annotations.errors import InputError
from annotations.models import Batch, Project, User
from calibrate import configuration, jobs
from calibrate.models.jobs import Job
from calibrate.routing.choices import active_judge
from judges import tallies, versions
from judges.models import Run, Verdict, Version

TRIAL_ITEMS = 5
MAX_CHOSEN = 20_000
State = Run.State
ACTIONS = {
    "pause": ((State.RUNNING,), State.PAUSED),
    "cancel": ((State.RUNNING, State.PAUSED, State.CAPPED, State.FAILED), State.CANCELLED),
    "resume": ((State.RUNNING, State.PAUSED, State.CAPPED, State.FAILED, State.DONE), State.RUNNING),
}


def version_to_run(project: Project, name: str = "") -> Version:
    """By default the active judge's."""
    if name:
        return versions.named(project, name)
    if version := versions.of(project).filter(judge=active_judge(project)).first():
        return version
    raise InputError(
        "This project's active judge is not one that Calibrate runs. Define one, and name it or make it active."
    )


def create(
    version: Version,
    batch: Batch | None = None,
    items: Sequence[int] | None = None,
    max_cost: float | None = None,
    user: User | None = None,
) -> Run:
    """A run for `perform` to carry out. Unless it is on chosen items, it displaces an active judge with no verdicts."""
    project = version.judge.project
    versions.check_runnable(version, max_cost)
    chosen = None if items is None else list(items)
    if len(chosen or ()) > MAX_CHOSEN:
        raise InputError(f"A run can be given at most {MAX_CHOSEN:,} chosen items. Run it on a batch instead.")
    if not tallies.items_in(version, batch, chosen).exists():
        raise InputError("There are no items to judge. Import some first.")
    active = active_judge(project)
    if (
        chosen is None
        and active
        and active != version.judge
        and not Verdict.objects.filter(judge__in=active.voters).exists()
    ):
        configuration.configure(project, {}, [version.judge.name])
    activity.record(project, user, f"Started a run of {version.judge.name}.")
    return Run.objects.create(version=version, batch=batch, items=chosen, max_cost=max_cost)


def start(
    version: Version,
    batch: Batch | None = None,
    items: Sequence[int] | None = None,
    max_cost: float | None = None,
    user: User | None = None,
) -> Run:
    """Has a worker run it. Asking twice, as by a double click, gives the same run."""
    with db.locked(version.judge.project_id):
        running = version.runs.filter(state=State.RUNNING, batch=batch, max_cost=max_cost)
        same = next((run for run in running if run.items == (None if items is None else list(items))), None)
        run = same or create(version, batch, items, max_cost, user)
        _enqueue(run)
    return run


def trial_items(version: Version, batch: Batch | None = None) -> list[int]:
    """The same few for every version, so that edits can be compared."""
    return list(tallies.items_in(version, batch).values_list("pk", flat=True)[:TRIAL_ITEMS])


def _enqueue(run: Run) -> None:
    # A key of its own, since the job that a pause is ending may not have ended yet.
    jobs.start(run.version.judge.project, run_job, key=f"{run.pk}:{secrets.token_hex(4)}", run=run.pk)


def is_attended(run: Run) -> bool:
    """Whether a process is working on it, or will. One whose command was killed is not."""
    unfinished = Job.objects.filter(handler=jobs.path_of(run_job), lease_until__isnull=False)
    return run.is_held or (run.state == State.RUNNING and unfinished.filter(key__startswith=f"{run.pk}:").exists())


def steer(run: Run, action: str, max_cost: float | None = None) -> Run:
    """Calls in flight are still stored after a pause or a cancel. Resuming also retries the calls that failed."""
    sources, target = ACTIONS[action]
    with db.locked(run.version.judge.project_id):
        run.refresh_from_db(fields=["state", "lease_until", "max_cost"])
        if run.state not in (*sources, target):
            raise InputError(f"This run cannot {action}: it is {run.get_state_display().lower()}. Start a new one.")
        if action == "resume":
            run.max_cost = run.max_cost if max_cost is None else max_cost
            versions.check_runnable(run.version, run.max_cost)
            _enqueue(run)
        run.state, run.error = target, ""
        run.save(update_fields=["state", "error", "max_cost"])
    return run


@jobs.long
def run_job(job: Job) -> None:
    if (run := Run.objects.filter(pk=job.arguments["run"]).first()) is None:
        return
    before = run.answers.count()

    def forgive(_: Run) -> None:
        """However often its workers are killed, a run that is storing answers is not given up."""
        if job.attempts > 1 and run.answers.count() > before:
            job.attempts = 1
            job.save(update_fields=["attempts"])

    if perform(run, forgive).state == State.RUNNING and jobs.stopping.is_set():
        _enqueue(run)


def _claim(run: Run) -> bool:
    with db.locked(run.version.judge.project_id):
        if run.version.runs.filter(lease_until__gt=timezone.now()).exists():
            return False
        run.holder, run.lease_until = secrets.token_hex(16), leases.lease_end()
        run.save(update_fields=["holder", "lease_until"])
    return True


def perform(run: Run, tell: Callable[[Run], None] = lambda _: None) -> Run:
    """Carries the run out in this process, after any other run of its version. `tell` hears of it every second."""
    from calibrate.judging import ledger  # NumPy stays out of start-up.

    while True:
        run.refresh_from_db()
        if run.state != State.RUNNING or jobs.stopping.is_set():
            return run
        if _claim(run):
            break
        tell(run)
        time.sleep(0.5)
    version = versions.of(run.version.judge.project).get(pk=run.version_id)
    row, state, error = Run.objects.filter(pk=run.pk, holder=run.holder), None, ""
    try:
        with leases.heartbeat(row.filter(lease_until__isnull=False)):
            versions.check_runnable(version, run.max_cost)
            state = ledger.carry_out(version, run, tell)
    except InputError as cause:
        error = str(cause)
    finally:
        if state or error:
            ended = row.filter(state=State.RUNNING, max_cost=run.max_cost)
            ended.update(state=State.FAILED if error else state, error=error)
        row.update(lease_until=None)
        db.touch(version.judge.project_id)
    run.refresh_from_db()
    return run
