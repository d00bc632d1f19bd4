"""Finding what an audit is about, from the names that a lead gives or leaves out."""

from annotations.errors import InputError, quoted
from annotations.models import Criterion, Project
from calibrate.routing.choices import active_judge
from judges import roster, versions
from judges.models import Judge, Version


def judge(project: Project, name: str | None) -> Judge:
    """By default the active one."""
    if found := roster.named(project, [name])[0] if name else active_judge(project):
        return found
    raise InputError("This project has no judge yet. Import verdicts, or run one with `calibrate judge`.")


def criterion(project: Project, name: str | None) -> Criterion:
    """By default the first."""
    criteria = list(Criterion.objects.filter(project=project))
    if found := next((c for c in criteria if c.name == name or not name), None):
        return found
    names = ", ".join(c.name for c in criteria) or "none yet"
    raise InputError(f"There is no criterion {quoted(name or 'overall')}. This project has: {names}.")


def version_of(judge: Judge) -> Version | None:
    """None for a judge that Calibrate does not run itself."""
    return versions.of(judge.project).filter(judge=judge).first()


def check_rates(version: Version, criterion: Criterion) -> None:
    if all(rubric.criterion != criterion.pk for rubric in version.spec.rubrics):
        raise InputError(f"{version.judge} does not judge {quoted(criterion.name)}. Choose another criterion.")


def examples_of(judge: Judge) -> list[int]:
    """The items whose human labels are in the judge's prompt."""
    version = version_of(judge)
    return [example.item for example in version.spec.examples] if version else []


def lineage(judge: Judge) -> list[Judge]:
    """All the versions of a judge, the oldest first."""
    version = version_of(judge)
    return [other.judge for other in versions.of(judge.project).filter(name=version.name)] if version else [judge]
