"""Starting a run, and watching and steering it."""

from collections import defaultdict
from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from annotations import access, projects
from annotations.errors import InputError
from annotations.models import Item
from calibrate.files import records
from calibrate.judging import runs, standing, status
from calibrate.reports import snapshots
from judges import tallies, versions
from judges.models import Answer, Run, Summary, Verdict, Version


def listed(found: QuerySet[Run]) -> list[tuple[Run, status.Status]]:
    return [(run, status.of(run)) for run in found.select_related("version__judge", "batch")[:8]]


def unread(answers: QuerySet[Answer]) -> list[Answer]:
    """The latest few, with one for each item and cause."""
    latest = answers.filter(value=None).select_related("item").order_by("-pk")[:100]
    return list({(answer.item_id, answer.status): answer for answer in latest}.values())[:10]


def opinions(version: Version, item_ids: list[int]) -> list[dict[str, Any]]:
    """The version's verdict on each of these items that it has judged, with its votes and a reason that agrees."""
    votes = defaultdict(list)
    for vote in Verdict.objects.filter(judge=version.judge, item__in=item_ids).order_by("sample", "order"):
        votes[vote.item_id, vote.criterion_id].append(vote)
    items = Item.objects.select_related("content").in_bulk(item_ids)
    criteria = [rubric.criterion for rubric in version.spec.rubrics]  # Without them the index cannot find the items.
    found = Summary.objects.filter(judge=version.judge, criterion__in=criteria, item__in=item_ids)
    rows = []
    for summary in sorted(found.select_related("criterion"), key=lambda s: (s.item_id, s.criterion_id)):
        cast = votes[summary.item_id, summary.criterion_id]
        reason = min(cast, key=lambda vote: (vote.value != summary.value, vote.order), default=None)
        rows.append({"item": items[summary.item_id], "summary": summary, "votes": cast, "reason": reason})
    return rows


def _cap(request: HttpRequest) -> float | None:
    try:
        return records.amount(request.POST.get("max_cost", "").strip().removeprefix("$"))
    except ValueError as error:
        raise InputError(f"The cap: {error}") from None


@require_POST
def start(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    project = access.led_project(request, slug)
    version = get_object_or_404(versions.of(project), pk=pk)
    try:
        batch = projects.find_batch(project, request.POST.get("batch"))
        items = runs.trial_items(version, batch) if "trial" in request.POST else None
        return redirect("run", slug, runs.start(version, batch, items, _cap(request), access.user_of(request)).pk)
    except InputError as error:
        messages.error(request, str(error))
        return redirect("judge", slug, pk)


@require_http_methods(["GET", "POST"])
def page(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    project = access.led_project(request, slug)
    run = get_object_or_404(Run, version__judge__project=project, pk=pk)
    if request.POST.get("action") in runs.ACTIONS:
        try:
            runs.steer(run, request.POST["action"], _cap(request))
        except InputError as error:
            messages.error(request, str(error))
        return redirect("run", slug, pk)
    now, version = status.of(run), run.version
    trial = run.items is not None and len(run.items) <= runs.TRIAL_ITEMS
    context: dict[str, Any] = {"project": project, "tab": "judges", "run": run, "status": now, "version": version}
    context["trial"] = opinions(version, run.items or []) if trial else []
    if not now.is_live:
        batch = run.batch.name if run.batch else ""
        seen, context["stale"] = snapshots.get(standing.standing, project, judge=now.judge, batch=batch)
        context["unread"] = unread(version.answers.filter(run=run)) if now.problems else []
        context["warning"] = seen and tallies.model_change(seen.models)
        context["tested"] = trial and now.state == "done"
        if seen and context["tested"] and not context["stale"]:
            context["quote"] = status.quote(project, seen.estimate)
    return render(request, "judges/run.html", context)
