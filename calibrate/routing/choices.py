"""Which judge and which strategy a project routes by."""

from annotations.models import Project
from calibrate.models.routing import Routing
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
