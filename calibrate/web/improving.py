"""From a judge's mistakes to a promoted version."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_http_methods

from annotations import access
from annotations.errors import InputError
from calibrate.audits import examples, families, revising, subjects, trials
from calibrate.judging import runs
from calibrate.models.audits import Trial
from calibrate.web.auditing import cap_of, context_of, subject_of, telling
from calibrate.web.scope import Scope
from judges import tallies, versions
from judges.models import Run

LISTED = 30


@require_http_methods(["GET", "POST"])
def improve(request: HttpRequest, slug: str) -> HttpResponse:
    scope = Scope.of(request, slug)
    context = context_of(scope, "improve")
    if not (scope.judge and scope.criterion):
        return render(request, "audits/improve.html", context)
    version = subjects.version_of(scope.judge)
    taught = [e.item for e in version.spec.examples if e.criterion == scope.criterion.pk] if version else []
    prompt, ticked = version.spec.template if version else "", taught
    if request.method == "POST":
        prompt = request.POST.get("prompt", prompt)
        ticked = [int(pk) for pk in request.POST.getlist("example") if pk.isdecimal() and len(pk) < 19]
        with telling(request):
            if "draft" in request.POST:
                prompt, context["drafted"] = revising.draft(*subject_of(request, scope)), True
            else:
                return redirect(_address(_try(request, scope, prompt, ticked), scope))
    wrong = revising.disagreements(scope.judge, scope.criterion)
    listed = list(dict.fromkeys([*taught, *wrong[:LISTED]]))
    context |= {
        "version": version if version and version.endpoint else None,
        "prompt": prompt,
        "ticked": ticked,
        "wrong": len(wrong),
        "rows": examples.shown(listed, scope.criterion, [scope.judge]),
        "trials": trials.of(scope.project).filter(base__in=subjects.lineage(scope.judge)),
        "candidates": versions.of(scope.project).exclude(judge=scope.judge),
        "dev_items": len(trials.labelled(version, "dev")) if version else 0,
    }
    return render(request, "audits/improve.html", context)


def _try(request: HttpRequest, scope: Scope, prompt: str, ticked: list[int]) -> Trial:
    cap, base = cap_of(request), subjects.judge(scope.project, request.GET.get("judge"))
    if "candidate" in request.POST:
        candidate = versions.named(scope.project, request.POST["candidate"])
    else:
        candidate = revising.revise(*subject_of(request, scope), prompt, ticked)
    return trials.begin(base, candidate, runs.start, cap, access.user_of(request))[0]


def _address(trial: Trial, scope: Scope) -> str:
    return f"{reverse('trial', args=[scope.project.slug, trial.pk])}?{scope.query(judge=trial.base.name)}"


@require_http_methods(["GET", "POST"])
def trial_page(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    scope = Scope.of(request, slug)
    trial = get_object_or_404(trials.of(scope.project), pk=pk)
    if request.method == "POST":
        with telling(request):
            _advance(request, trial)
        return redirect(_address(trial, scope))
    assert scope.criterion
    version, (run, job, busy) = trials.version_of(trial), trials.work(trial)
    context: dict[str, Any] = {"trial": trial, "run": run, "job": job, "busy": busy}
    context |= {"uses": trials.test_uses(scope.project), "stopped": run and not busy and run.state != Run.State.DONE}
    if not busy:
        context |= {split: trials.result(trial, scope.criterion, split) for split in ("dev", "test")}
        context["changes"] = examples.changes(context["dev"], scope.criterion, [trial.base, trial.candidate])
    if not busy and not trial.promoted:
        tested = trial.test_use is not None
        context["objection"] = tested and trials.objection(trial)
        chosen = None if tested else trials.labelled(version, "test")[-runs.MAX_CHOSEN :]
        context["estimate"] = tallies.estimate(version, None, chosen)
        context["kinship"] = version.spec.model and families.warning(scope.project, version.spec.model)
    return render(request, "audits/trial.html", context_of(scope, "improve") | context)


def _advance(request: HttpRequest, trial: Trial) -> None:
    cap, user = cap_of(request), access.user_of(request)
    match request.POST.get("step"):
        case "dev":
            trials.begin(trial.base, trials.version_of(trial), runs.start, cap, user)
        case "test":
            trials.score(trial, runs.start, cap, user)
        case "promote":
            trials.start_promotion(trial, "force" in request.POST, request.POST.get("batch", ""), cap, user)
        case _:
            raise InputError("That is no step of a trial. Use one of the buttons on this page.")


urlpatterns = [path("improve", improve, name="improve"), path("improve/<int:pk>", trial_page, name="trial")]
