"""Team: the annotators' quality, and the log of who did what."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_GET, require_POST

from annotations import access, team
from annotations.models import Event
from calibrate.reports import snapshots
from calibrate.web.scope import Scope


@require_GET
def page(request: HttpRequest, slug: str) -> HttpResponse:
    scope = Scope.of(request, slug)
    context: dict[str, Any] = {"project": scope.project, "scope": scope, "tab": "team", "section": "quality"}
    if scope.criterion and scope.project.annotators.filter(labels__isnull=False).exists():
        from calibrate.reports.team import team as build  # NumPy stays out of start-up.

        context["team"], context["stale"] = snapshots.get(build, scope.project, criterion=scope.criterion.pk)
        # Someone who has only opened the labelling page has nothing to show.
        everyone = context["team"].people if context["team"] else []
        context["people"] = [person for person in everyone if person.items or person.set_aside or person.pace.n]
    return render(request, "team/quality.html", context)


@require_POST
def set_aside(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    person = get_object_or_404(access.led_project(request, slug).annotators, pk=pk)
    aside = request.POST.get("aside") == "yes"
    team.set_aside(person, aside, access.user_of(request))
    back = "no longer count. Their items are back in the queue"
    messages.success(request, f"The labels of {person.name} {back if aside else 'count again'}.")
    return redirect("team", slug)


@require_GET
def activity(request: HttpRequest, slug: str) -> HttpResponse:
    project = access.led_project(request, slug)
    events = Paginator(project.events.all(), 50).get_page(request.GET.get("page"))
    return render(
        request, "team/activity.html", {"project": project, "tab": "team", "section": "activity", "page": events}
    )


@require_GET
def server_activity(request: HttpRequest) -> HttpResponse:
    """What belongs to no project, such as a project's deletion."""
    if not access.user_of(request).is_admin:
        raise PermissionDenied
    events = Paginator(Event.objects.filter(project=None), 50).get_page(request.GET.get("page"))
    return render(request, "server_activity.html", {"page": events})


urlpatterns = [
    path("team", page, name="team"),
    path("team/annotators/<int:pk>", set_aside, name="set_aside"),
    path("team/activity", activity, name="activity"),
]
