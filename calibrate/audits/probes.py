"""Running probes. Their verdicts are never stored, so they reach no other figure."""

from collections.abc import Callable, Sequence
from functools import partial

import msgspec

from annotations import activity
from annotations.errors import InputError, quoted
from annotations.models import Criterion, User
from annotations.scales import Kind
from calibrate import jobs
from calibrate.audits import subjects
from calibrate.audits.findings import Finding
from calibrate.models.audits import Probe
from calibrate.models.jobs import Job
from judges import versions
from judges.models import Judge, Version

USUAL = ("padding", "dummy", "reference")
KINDS = (*USUAL, "recognition", "names", "paraphrase")
SAMPLE, MAX_SAMPLE = 50, 2000


class Probed(msgspec.Struct):
    findings: list[Finding]
    skipped: list[str]
    cost_usd: float | None


def _check(version: Version, criterion: Criterion, kinds: Sequence[str], size: int, cap: float | None) -> None:
    versions.check_runnable(version, cap)
    if stray := [kind for kind in kinds if kind not in KINDS]:
        raise InputError(f"{quoted(stray[0])} is not a probe. Use: {', '.join(KINDS)}.")
    if not 1 <= size <= MAX_SAMPLE:
        raise InputError(f"A probe's sample must be from 1 to {MAX_SAMPLE:,} items.")
    if criterion.kind == Kind.CATEGORIES:
        raise InputError("Probes need a better and a worse verdict, which categories do not have.")
    subjects.check_rates(version, criterion)


def run(
    version: Version,
    criterion: Criterion,
    kinds: Sequence[str] = (),
    size: int = SAMPLE,
    max_cost: float | None = None,
    paraphraser: Version | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Probed:
    """Each finding is saved as it is made. With no `kinds`, the usual ones that suit the project."""
    from calibrate.audits import authorship, bench, doctoring  # NumPy stays out of start-up.

    _check(version, criterion, kinds, size, max_cost)
    table = bench.Bench(version, criterion, size, bench.Purse(max_cost), progress)
    if not table.items.exists():
        raise InputError("There are no items to probe with. Import some first.")
    paraphrase = partial(authorship.paraphrase, writer=paraphraser)
    methods = doctoring.padding, doctoring.dummy, doctoring.reference, authorship.recognition, authorship.names
    known: dict[str, Callable[[bench.Bench], Finding]] = dict(zip(KINDS, (*methods, paraphrase), strict=True))
    findings, skipped = [], []
    for kind in dict.fromkeys(kinds or USUAL):
        before = table.purse.spent
        try:
            findings.append(known[kind](table))
        except doctoring.Unsuited as reason:
            skipped.append(str(reason))
            continue
        cost = table.purse.spent - before if table.purse.known else None
        stored = msgspec.to_builtins(findings[-1])
        Probe.objects.create(judge=version.judge, criterion=criterion, kind=kind, finding=stored, cost_usd=cost)
    if not findings:
        raise InputError(skipped[0])
    return Probed(findings, skipped, table.purse.cost)


def start(
    version: Version,
    criterion: Criterion,
    kinds: Sequence[str] = (),
    size: int = SAMPLE,
    max_cost: float | None = None,
    user: User | None = None,
) -> Job:
    _check(version, criterion, kinds, size, max_cost)
    activity.record(version.judge.project, user, f"Started probes of {version.judge.name}.")
    asked = {"judge": version.judge.name, "criterion": criterion.name, "kinds": list(kinds)}
    return jobs.start(
        version.judge.project, probe_job, _key(version.judge, criterion), **asked, size=size, cap=max_cost
    )


def _key(judge: Judge, criterion: Criterion) -> str:
    return f"{judge.pk}:{criterion.pk}"


def latest_job(judge: Judge, criterion: Criterion) -> Job | None:
    return Job.objects.filter(handler=jobs.path_of(probe_job), key=_key(judge, criterion)).order_by("pk").last()


@jobs.long
def probe_job(job: Job) -> None:
    asked = job.arguments
    if job.attempts > 1:  # Starting again would spend the cap a second time.
        raise InputError("The probes were interrupted. Start them again.")
    version, criterion = (
        versions.named(job.project, asked["judge"]),
        subjects.criterion(job.project, asked["criterion"]),
    )
    run(version, criterion, asked["kinds"], asked["size"], asked["cap"], progress=partial(jobs.tell, job))
