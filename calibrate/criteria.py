"""Changing a project's criteria without reinterpreting the labels and verdicts already given."""

from typing import NamedTuple

from annotations import labelling
from annotations.errors import InputError, quoted
from annotations.models import Criterion, Intake, Label, Project, User
from annotations.scales import PAIR, Scale
from calibrate.files.records import DEFAULT_CRITERION
from calibrate.rubrics import new_version
from judges.models import Verdict


def used_values(criterion: Criterion) -> set[str]:
    labels = Label.objects.filter(criterion=criterion).values_list("value", flat=True).distinct()
    verdicts = Verdict.objects.filter(criterion=criterion).values_list("value", flat=True).distinct()
    return {value for value in (*labels, *verdicts) if value is not None}


def is_used(criterion: Criterion) -> bool:
    return any(rows.filter(criterion=criterion).exists() for rows in (Label.objects, Verdict.objects))


def is_placeholder(criterion: Criterion) -> bool:
    """Whether it was made only so that items imported alone could be labelled, and nothing has used it."""
    return not criterion.declared and criterion.name == DEFAULT_CRITERION and not is_used(criterion)


def check_rescale(criterion: Criterion, scale: Scale) -> None:
    """Raises unless every label and verdict would keep its meaning on this scale."""
    if scale == criterion.scale or not is_used(criterion):
        return
    stays = f"The scale of {quoted(criterion.name)} stays {criterion.scale}"
    # A scale that was worked out from the files can still be widened to the one on which they were really given.
    seen = criterion.declared or Label.objects.filter(criterion=criterion, source=Label.Source.QUEUE).exists()
    if seen and criterion.scale.is_ordered:
        raise InputError(f"{stays}, because items have been rated on it. Add a new criterion for another scale.")
    if lost := sorted(used_values(criterion) - set(scale.values)):
        raise InputError(f"{stays}, because the value {quoted(lost[0])} is in use. Keep it, or add a new criterion.")
    if scale.is_ordered != criterion.scale.is_ordered:
        raise InputError(f"{stays}, because it is in use. Add a new criterion for another kind of scale.")


class Declaration(NamedTuple):
    name: str
    scale: Scale
    question: str = ""
    levels: dict[str, str] = {}


def save(
    project: Project, criterion: Criterion, declared: Declaration, actor: User | None, *, afresh: bool = False
) -> None:
    """Declares a new criterion, or changes one. Items labelled without a new one return to the queue."""
    added, name, scale = criterion.pk is None, declared.name, declared.scale
    what = f"{'Added' if added else 'Edited'} the criterion {quoted(name)}."
    with new_version(project, actor, what, afresh=afresh) as current:
        _check_no_import(current)
        others = Criterion.stored.filter(project=project).exclude(pk=criterion.pk)
        if name.casefold() in (other.name.casefold() for other in others):
            raise InputError(f"There is already a criterion called {quoted(name)}. Choose another name.")
        if current.pairs not in (None, scale == PAIR):
            raise InputError("A project holds either pairs or single responses. Choose a kind that suits this one's.")
        if not added:
            check_rescale(criterion, scale)
            if name != criterion.name and is_used(criterion):
                raise InputError("Files and judges know this criterion by its name, so it stays. Edit the question.")
        criterion.project, criterion.name, criterion.question = project, name, declared.question
        criterion.kind, criterion.values, criterion.declared = scale.kind, list(scale.values), True
        criterion.levels = {value: declared.levels[value] for value in scale.values if declared.levels.get(value)}
        criterion.save()
        Project.objects.filter(pk=project.pk).update(pairs=scale == PAIR)
    if added:
        labelling.reopen(project)


def delete(criterion: Criterion, actor: User | None) -> None:
    with new_version(criterion.project, actor, f"Removed the criterion {quoted(criterion.name)}.") as project:
        _check_no_import(project)
        if is_used(criterion):
            raise InputError(f"{quoted(criterion.name)} has labels or verdicts, so it cannot be removed.")
        criterion.delete()
        if not project.criteria.exists() and not project.batches.exists():
            Project.objects.filter(pk=project.pk).update(pairs=None)
    labelling.reopen(project)


def _check_no_import(project: Project) -> None:
    if project.intakes.filter(state=Intake.State.STAGING).exists():
        raise InputError("An import into this project is running. Change its criteria when that has ended.")
