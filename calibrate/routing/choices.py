"""Which judge and which strategy a project routes by."""

from collections.abc import Sequence

from annotations.errors import InputError
from annotations.models import Project
from calibrate.models.routing import Routing
from judges import roster
from judges.models import Judge

STRATEGIES = {
    "learned": "Likeliest errors first, learning from the labels",
    "entropy": "Most uncertain first",
    "random": "At random",
}


def routing_of(project: Project) -> Routing:
    return Routing.objects.filter(project=project).first() or Routing(project=project)


def active_judge(project: Project) -> Judge | None:
    """The one that the lead chose, or else the first imported."""
    return routing_of(project).judge or Judge.objects.filter(project=project).first()


def judges_named(project: Project, names: Sequence[str]) -> list[Judge]:
    """With no name, the active judge."""
    if names:
        return roster.named(project, names)
    if (judge := active_judge(project)) is None:
        raise InputError("This project has no judge yet. Import verdicts, or run a judge.")
    return [judge]
