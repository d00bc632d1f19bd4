"""A candidate's way to promotion: tried on the dev split, scored on the test split, and only then run on the rest."""

from collections.abc import Callable
from itertools import product
from typing import TYPE_CHECKING

from django.db.models import Max, QuerySet
from django.utils import timezone

from annotations import activity, db, human_labels, projects
from annotations.errors import InputError
from annotations.models import Batch, Criterion, Project, User
from annotations.models.items import split_of
from calibrate import configuration, jobs
from calibrate.judging import runs
from calibrate.models.audits import Trial
from calibrate.models.jobs import Job
from calibrate.reports import snapshots
from calibrate.routing.choices import active_judge
from judges import versions
from judges.models import Judge, Run, Version

if TYPE_CHECKING:
    from calibrate.audits.comparison import Comparison

Launch = Callable[..., Run]
"""`runs.start` to have a worker do it, or `runs.create` to perform it oneself."""


def of(project: Project) -> QuerySet[Trial]:
    return Trial.objects.filter(project=project).select_related("project", "base", "candidate")


def version_of(trial: Trial) -> Version:
    return versions.of(trial.project).get(pk=trial.candidate_id)


def test_uses(project: Project) -> int:
    return of(project).aggregate(uses=Max("test_use", default=0))["uses"]


def criteria_of(version: Version) -> list[Criterion]:
    return list(Criterion.objects.filter(pk__in=[rubric.criterion for rubric in version.spec.rubrics]))


def labelled(version: Version, split: str) -> list[int]:
    found: set[int] = set()
    for criterion in criteria_of(version):
        rows = human_labels.current_labels(criterion).filter(item__purged=0).values_list("item", "item__question")
        found.update(item for item, question in rows if split_of(question) == split)
    return sorted(found)


def _run_on(version: Version, split: str, launch: Launch, max_cost: float | None, user: User | None) -> Run:
    if not (items := labelled(version, split)):
        raise InputError(f"No item of the {split} split has a label yet. Label some items first.")
    return launch(version, items=items[-runs.MAX_CHOSEN :], max_cost=max_cost, user=user)


def begin(
    base: Judge, candidate: Version, launch: Launch, max_cost: float | None = None, user: User | None = None
) -> tuple[Trial, Run]:
    """Runs the candidate on the dev split's labelled items. Doing so again covers the labels that have come since."""
    if candidate.judge == base:
        raise InputError("Choose a candidate other than the judge itself.")
    run = _run_on(candidate, "dev", launch, max_cost, user)
    return Trial.objects.get_or_create(project=base.project, base=base, candidate=candidate.judge)[0], run


def score(trial: Trial, launch: Launch, max_cost: float | None = None, user: User | None = None) -> Run:
    """Runs it on the test split's labelled items. Each trial that does so counts as one use of the split."""
    with db.locked(trial.project_id):
        run = _run_on(version_of(trial), "test", launch, max_cost, user)
        of(trial.project).filter(pk=trial.pk, test_use=None).update(test_use=test_uses(trial.project) + 1)
    trial.refresh_from_db()
    return run


def result(trial: Trial, criterion: Criterion, split: str, against: Judge | None = None) -> "Comparison | None":
    """None for the test split until it has been scored."""
    from calibrate.audits.comparison import compare  # NumPy stays out of start-up.

    if split == "test" and trial.test_use is None:
        return None
    trial.project.refresh_from_db()
    names = {"judge": (against or trial.base).name, "other": trial.candidate.name, "criterion": criterion.name}
    return snapshots.get(compare, trial.project, wait=True, **names, split=split).report


def objection(trial: Trial) -> str | None:
    """Why the test split does not support promotion, on any of the candidate's criteria.

    It must hold up against the judge that it revises and, if that is not the active one, against the active one too.
    """
    active, rivals = active_judge(trial.project), [trial.base]
    if active and {trial.base_id, trial.candidate_id}.isdisjoint([active.pk, *active.voters]):
        rivals.append(active)
    for rival, criterion in product(rivals, criteria_of(version_of(trial))):
        if (tested := result(trial, criterion, "test", rival)) is None:
            raise InputError(f"Score {trial.candidate} on the test split before promoting it.")
        if tested.outcome == "worse":
            return f"On the test split, {trial.candidate} is worse than {rival} at {criterion.name}."
        if tested.lost > 0.1 * (tested.lost + tested.difference.n):
            return f"On the test split, {trial.candidate} gave no verdict on {tested.lost:,} labelled items."
        if tested.outcome == "too little data" and human_labels.current_labels(criterion).exists():
            why = tested.difference.reason
            return f"The test split cannot tell yet whether {trial.candidate} is better than {rival}. {why}"
    return None


def approve(trial: Trial, force: bool, batch: Batch | None, max_cost: float | None, user: User | None = None) -> Run:
    """The run that will give the candidate every verdict, for `promote`."""
    if (reason := objection(trial)) and not force:
        raise InputError(f"{reason} It can still be promoted by force.")
    return runs.create(version_of(trial), batch, None, max_cost, user)


def promote(trial: Trial, run: Run, tell: Callable[[Run], None] = lambda _: None, user: User | None = None) -> None:
    """The old judge stays active until the new one has judged everything, so the queue never goes without."""
    run = runs.perform(run, tell)
    if run.state != Run.State.DONE:
        cause = run.error or f"{run.get_state_display()}."
        raise InputError(f"{trial.candidate} is not promoted, as its run did not finish. {cause} Promote it again.")
    active = active_judge(trial.project)
    seated = active.voters if active and trial.base_id in active.voters else []
    others = Judge.objects.filter(pk__in=seated).exclude(pk=trial.base_id).values_list("name", flat=True)
    configuration.configure(trial.project, {}, [*others, trial.candidate.name])
    of(trial.project).filter(pk=trial.pk).update(promoted=timezone.now())
    activity.record(trial.project, user, f"Promoted {trial.candidate.name} in place of {trial.base.name}.")


def start_promotion(trial: Trial, force: bool, batch: str, max_cost: float | None, user: User) -> Job:
    """Has a worker promote it. Asking twice starts one run."""
    if (job := promotion_job(trial)) and job.lease_until:
        return job
    run = approve(trial, force, projects.find_batch(trial.project, batch), max_cost, user)
    return jobs.start(trial.project, promote_job, str(trial.pk), run=run.pk, user=user.pk)


def promotion_job(trial: Trial) -> Job | None:
    return Job.objects.filter(handler=jobs.path_of(promote_job), key=str(trial.pk)).order_by("pk").last()


def work(trial: Trial) -> tuple[Run | None, Job | None, bool]:
    """The candidate's last run, its last promotion, and whether either is still going."""
    run, job = Run.objects.filter(version=trial.candidate_id).first(), promotion_job(trial)
    return run, job, bool(job and job.lease_until) or bool(run and runs.is_attended(run))


@jobs.long
def promote_job(job: Job) -> None:
    run, trial = Run.objects.filter(pk=job.arguments["run"]).first(), of(job.project).filter(pk=job.key).first()
    if run and trial:
        promote(trial, run, user=User.objects.filter(pk=job.arguments["user"]).first())
