"""A judge's report card, its comparison with another, and its drift."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_GET, require_POST

from annotations import access
from calibrate.audits import document, examples, families, probes, subjects, swapping
from calibrate.judging import runs
from calibrate.reports import snapshots
from calibrate.web import improving, trends
from calibrate.web.auditing import cap_of, context_of, subject_of, telling
from calibrate.web.scope import Scope
from judges import tallies
from judges.models import Run

# Each view imports its report itself, so that NumPy stays out of start-up.


def _names(scope: Scope) -> dict[str, Any]:
    assert scope.judge and scope.criterion
    return {"judge": scope.judge.name, "criterion": scope.criterion.name}


@require_GET
def report_card(request: HttpRequest, slug: str) -> HttpResponse:
    from calibrate.audits.card import card

    scope = Scope.of(request, slug)
    context = context_of(scope, "report_card")
    if scope.judge and scope.criterion:
        found, context["stale"] = snapshots.get(card, scope.project, batch=scope.batch_name, **_names(scope))
        if found:
            context |= document.context(found, scope.judge, scope.criterion)
            context["families"] = families.Families(scope.project).listed().items()
        job = probes.latest_job(scope.judge, scope.criterion)
        context |= {"version": subjects.version_of(scope.judge), "probing": job, "sample": probes.SAMPLE}
        context["repooling"] = swapping.is_pending(scope.judge)
        context["busy"] = context["repooling"] or bool(job and job.lease_until)
    return render(request, "audits/card.html", context)


@require_GET
def download(request: HttpRequest, slug: str) -> HttpResponse:
    from calibrate.audits.card import card

    scope = Scope.of(request, slug)
    if not (scope.judge and scope.criterion):
        raise Http404
    found = snapshots.get(card, scope.project, wait=True, batch=scope.batch_name, **_names(scope)).report
    assert found
    name = f"report-card-{slugify(scope.judge.name.replace('/', ' '))[:80] or 'judge'}.html"
    page = document.standalone(scope.project, found, scope.judge, scope.criterion, scope.batch_name)
    return HttpResponse(page, headers={"Content-Disposition": content_disposition_header(True, name)})


@require_POST
def set_families(request: HttpRequest, slug: str) -> HttpResponse:
    scope = Scope.of(request, slug)
    with telling(request):
        families.assign(scope.project, dict(zip(*map(request.POST.getlist, ("name", "family")), strict=False)))
        messages.success(request, "The families are saved.")
    return redirect(scope.url("report_card"))


@require_POST
def swap(request: HttpRequest, slug: str) -> HttpResponse:
    scope = Scope.of(request, slug)
    with telling(request):
        swapping.switch(
            subjects.judge(scope.project, request.GET.get("judge")), "on" in request.POST, access.user_of(request)
        )
    return redirect(scope.url("report_card"))


@require_POST
def probe(request: HttpRequest, slug: str) -> HttpResponse:
    scope = Scope.of(request, slug)
    with telling(request):
        version, criterion = subject_of(request, scope)
        probes.start(version, criterion, max_cost=cap_of(request), user=access.user_of(request))
        return redirect(scope.url("report_card") + "#probes")
    return redirect(scope.url("report_card"))


@require_GET
def compare(request: HttpRequest, slug: str) -> HttpResponse:
    from calibrate.audits import comparison

    scope = Scope.of(request, slug)
    context = context_of(scope, "compare")
    rivals = [judge for judge in scope.judges if judge != scope.judge]
    other = next((j for j in scope.judges if j.name == request.GET.get("with")), rivals[0] if rivals else None)
    if other and scope.judge and scope.criterion:
        asked: dict[str, Any] = _names(scope) | {"other": other.name, "batch": scope.batch_name}
        found, stale = snapshots.get(comparison.compare, scope.project, **asked)
        context |= {"other": other, "stale": stale, "compared": found}
        if found:
            context["changes"] = examples.changes(found, scope.criterion, [scope.judge, other])
    return render(request, "audits/compare.html", context)


@require_GET
def drift(request: HttpRequest, slug: str) -> HttpResponse:
    from calibrate.audits import drift, splice

    scope = Scope.of(request, slug)
    context = context_of(scope, "drift")
    if scope.judge and scope.criterion:
        found, stale = snapshots.get(drift.drift, scope.project, **_names(scope))
        older = [judge for judge in subjects.lineage(scope.judge) if judge.pk < scope.judge.pk]
        old = next((j for j in scope.judges if j.name == request.GET.get("old")), older[-1] if older else None)
        context |= {"drift": found, "stale": stale, "old": old, "reference": splice.reference_of(scope.project)}
        context["charts"] = trends.charts(found) if found else []
        if old and context["reference"] and old != scope.judge:
            asked: dict[str, Any] = {"old": old.name, "new": scope.judge.name, "criterion": scope.criterion.name}
            context["splicing"], waiting = snapshots.get(splice.attempt, scope.project, **asked)
            context["stale"] |= waiting
            if version := subjects.version_of(scope.judge):
                context["estimate"] = tallies.estimate(version, context["reference"])
                context["busy"] = version.runs.filter(state=Run.State.RUNNING, batch=context["reference"]).exists()
    return render(request, "audits/drift.html", context)


@require_POST
def pin_reference(request: HttpRequest, slug: str) -> HttpResponse:
    from calibrate.audits import splice

    scope = Scope.of(request, slug)
    with telling(request):
        splice.pin(scope.project, request.POST.get("reference", ""))
    return redirect(scope.url("drift", old=request.POST.get("old", "")) + "#splice")


@require_POST
def run_reference(request: HttpRequest, slug: str) -> HttpResponse:
    from calibrate.audits import splice

    scope = Scope.of(request, slug)
    with telling(request):
        if reference := splice.reference_of(scope.project):
            runs.start(subject_of(request, scope)[0], reference, None, cap_of(request), access.user_of(request))
    return redirect(scope.url("drift", old=request.POST.get("old", "")))


@require_GET
def drift_notice(request: HttpRequest, slug: str) -> HttpResponse:
    """A line for other pages, which is empty unless the newest batch has drifted."""
    from calibrate.audits import drift

    scope, found = Scope.of(request, slug), None
    if scope.judge and scope.criterion:
        found = snapshots.get(drift.drift, scope.project, **_names(scope)).report
    return render(request, "audits/notice.html", {"scope": scope, "project": scope.project, "drift": found})


urlpatterns = [
    path("report-card/swap-and-agree", swap, name="swap_and_agree"),
    path("report-card/probes", probe, name="probes"),
    path("drift/notice", drift_notice, name="drift_notice"),
    path("drift/reference/run", run_reference, name="drift_run"),
    *improving.urlpatterns,
    path("report-card", report_card, name="report_card"),
    path("report-card.html", download, name="report_card_download"),
    path("report-card/families", set_families, name="families"),
    path("compare", compare, name="compare"),
    path("drift", drift, name="drift"),
    path("drift/reference", pin_reference, name="drift_reference"),
]
