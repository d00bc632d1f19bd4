"""The Judges tab: all the project's judges, one version, and the form that makes the next."""

from typing import Any

from django.contrib import messages
from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from annotations import access, activity
from annotations.errors import InputError
from annotations.models import Batch
from calibrate import configuration
from calibrate.judging import definitions, funds, previews, standing, status
from calibrate.reports import snapshots
from calibrate.reports.figure import money
from calibrate.routing.choices import active_judge
from calibrate.web import judge_runs
from calibrate.web.judge_form import JudgeForm
from judges import endpoints, versions
from judges.models import Judge, Run
from judges.versions import Draft


@require_GET
def roster(request: HttpRequest, slug: str) -> HttpResponse:
    project = access.led_project(request, slug)
    judges, pinned = list(Judge.objects.filter(project=project)), versions.of(project).in_bulk()
    kept, stale = snapshots.get(standing.coverage, project)
    counts, missed, known = kept.judged if kept else {}, kept.missed if kept else {}, kept is not None
    active = active_judge(project)
    judges.sort(key=lambda judge: (judge != active, -judge.pk if judge.pk in pinned else 0))
    items = project.batches.aggregate(size=Sum("size", default=0))["size"]
    unjudged = items - counts.get(active.pk, 0) - missed.get(active.pk, 0) if active and active.pk in pinned else 0
    ours = Run.objects.filter(version__judge__project=project)
    running = ours.filter(state=Run.State.RUNNING).select_related("version__judge").first()
    context = {
        "project": project,
        "tab": "judges",
        "running": running,
        "unjudged": known and max(0, unjudged),
        "judges": [(judge, pinned.get(judge.pk), counts.get(judge.pk, 0) if known else None) for judge in judges],
        "stale": stale,
        "active": active,
        "items": items,
        "has_endpoints": endpoints.allowed(project).exists(),
        "runs": judge_runs.listed(ours),
    }
    return render(request, "judges/roster.html", context)


@require_POST
def activate(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    project = access.led_project(request, slug)
    judge = get_object_or_404(Judge.objects, project=project, pk=pk)
    configuration.configure(project, {}, [judge.name])
    activity.record(project, access.user_of(request), f"Made {judge.name} the active judge.")
    messages.success(request, f"{judge.name} is now the active judge. The queue will follow its uncertainty.")
    return redirect("judges", slug)


@require_http_methods(["GET", "POST"])
def edit(request: HttpRequest, slug: str, pk: int | None = None) -> HttpResponse:
    project = access.led_project(request, slug)
    source = None if pk is None else get_object_or_404(versions.of(project), pk=pk)
    base = versions.draft_of(source) if source else Draft(name="")
    form, shown = JudgeForm(project, base, request.POST if request.method == "POST" else None), None
    try:
        if form.is_valid() and request.POST.get("action") == "save":
            saved, new = definitions.define(project, form.draft(), access.user_of(request))
            same = f"This is the same as {saved.judge.name}, so there is no new version. Its prices are saved."
            messages.success(request, f"Saved as {saved.judge.name}." if new else same)
            return redirect("judge", slug, saved.pk)
        if form.is_valid():
            endpoint, spec = versions.pin(project, form.draft())
            filled = request.POST.copy()
            filled["prompt"] = spec.template or filled.get("prompt", "")
            if request.POST.get("action") == "steps":
                for name, steps in versions.write_steps(endpoint, spec).items():
                    filled[form.steps[name]] = steps
            else:
                shown = previews.messages(project, spec)
            form = JudgeForm(project, base, filled)
    except InputError as error:
        form.add_error(None, str(error))
    context = {"project": project, "tab": "judges", "form": form, "source": source, "previews": shown}
    return render(request, "judges/edit.html", context)


@require_GET
def detail(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    project = access.led_project(request, slug)
    version = get_object_or_404(versions.of(project), pk=pk)
    batches = list(Batch.objects.filter(project=project, size__gt=0))
    batch = next((batch for batch in batches if batch.name == request.GET.get("batch")), None)
    seen, stale = snapshots.get(standing.standing, project, judge=version.judge.name, batch=batch.name if batch else "")
    if seen and not stale and "batch" not in request.GET and len(seen.estimate.batches) == 1 < len(batches):
        batch = next((batch for batch in batches if batch.name in seen.estimate.batches), None)  # This week's.
    context: dict[str, Any] = {
        "project": project,
        "tab": "judges",
        "version": version,
        "spec": version.spec,
        "active": active_judge(project),
        "kin": versions.of(project).filter(name=version.name),
        "batches": batches,
        "batch": batch,
        "stale": stale,
        "budgeted": funds.dollars(project) is not None,
        "unread": judge_runs.unread(version.answers.all()),
        "runs": judge_runs.listed(version.runs.all()),
        "previews": previews.messages(project, version.spec),
    }
    if seen:
        context |= vars(seen) | {"quote": status.quote(project, seen.estimate)}
        context["cost"] = None if seen.spent.cost is None else money(seen.spent.cost)
        context["trial"] = judge_runs.opinions(version, seen.sample)
    return render(request, "judges/version.html", context)


urlpatterns = [
    path("judges", roster, name="judges"),
    path("judges/new", edit, name="new_judge"),
    path("judges/<int:pk>", detail, name="judge"),
    path("judges/<int:pk>/edit", edit, name="edit_judge"),
    path("judges/<int:pk>/activate", activate, name="activate_judge"),
    path("judges/<int:pk>/run", judge_runs.start, name="start_run"),
    path("runs/<int:pk>", judge_runs.page, name="run"),
]
