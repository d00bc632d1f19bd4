"""The Results tab: how good the judged models are, and what more accuracy would cost."""

from typing import TYPE_CHECKING, Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_GET

from annotations.errors import InputError
from annotations.human_labels import current_labels
from calibrate.reports import goals, snapshots
from calibrate.reports.figure import money
from calibrate.routing import corrections
from calibrate.routing.choices import active_judge, routing_of
from calibrate.web import result_charts
from calibrate.web.scope import Scope

if TYPE_CHECKING:
    from calibrate.reports.plan import Plan
    from calibrate.reports.results import Duel, Results, Slice

MEASURES = {"pair": "win rate", "pass_fail": "pass rate", "ordered": "mean score"}
AUDIT_SHARES = {"": "The project's", "0.5": "Half", "0.25": "A quarter", "0": "None: fix only"}


def _names(scope: Scope) -> dict[str, str]:
    """The scope as the reports' arguments."""
    chosen = {"batch": scope.batch, "criterion": scope.criterion, "judge": scope.judge}
    return {key: value.name if value else "" for key, value in chosen.items()}


def _context(scope: Scope, section: str) -> dict[str, Any]:
    return {"project": scope.project, "scope": scope, "tab": "results", "section": section}


@require_GET
def page(request: HttpRequest, slug: str) -> HttpResponse:
    scope = Scope.of(request, slug)
    context = _context(scope, "models")
    if not (scope.batches and scope.criterion and (scope.judge or current_labels(scope.criterion).exists())):
        return render(request, "results/empty.html", context)

    from calibrate.reports.results import results  # NumPy stays out of start-up.

    found, stale = snapshots.get(results, scope.project, wait=False, **_names(scope))
    context |= {"found": found, "stale": stale, "measure": MEASURES.get(scope.criterion.kind)}
    if found and found.standings:
        models = [standing.model for standing in found.standings]
        context |= {
            "best": found.standings[0],
            "lead": _closest(found),
            "answered": next((scope.url("results", batch=part.name) for part in found.batches if _estimated(part)), ""),
            "dots": result_charts.dots(found.standings, scope.criterion.kind != "ordered"),
            "rated": any(standing.rating or standing.judge_rating for standing in found.standings),
            "grids": [
                _grid(title, models, slices)
                for title, slices in (("Batch", found.batches), ("Category", found.categories))
                if slices
            ],
        }
        if len(models) > 1:
            sides = [request.GET.get(side, "") for side in "ab"]
            a, b = (name if name in models else default for name, default in zip(sides, models, strict=False))
            context |= {"models": models, "a": a, "b": b, "duel": _duel(found, a, b)}
    return render(request, "results/page.html", context)


def _duel(found: "Results", a: str | None, b: str | None) -> "Duel | None":
    return next((duel for duel in found.duels if {duel.first, duel.second} == {a, b}), None)


def _closest(found: "Results") -> "Duel | None":
    """The first model's duel with the first rival that it does not clearly beat, or else with the second model."""
    best, *rivals = (standing.model for standing in found.standings)
    duels = [_duel(found, best, rival) for rival in rivals]
    return next((duel for duel in duels if duel is None or duel.winner != best), duels[0] if duels else None)


def _estimated(part: "Slice") -> bool:
    return bool(part.standings) and all(standing.people.value is not None for standing in part.standings)


def _grid(title: str, models: list[str | None], slices: "list[Slice]") -> dict[str, Any]:
    cells = [{standing.model: standing for standing in part.standings} for part in slices]
    columns = [model for model in models if any(model in row for row in cells)]
    rows = [(part, [row.get(model) for model in columns]) for part, row in zip(slices, cells, strict=True)]
    estimated = [standing.people.value is not None for part in slices for standing in part.standings]
    return {
        "title": title,
        "columns": columns,
        "rows": rows,
        "open": title == "Batch" or 2 * sum(estimated) > len(estimated),
    }


@require_GET
def planner(request: HttpRequest, slug: str) -> HttpResponse:
    from calibrate.reports.plan import plan

    scope = Scope.of(request, slug)
    context = _context(scope, "plan")
    if not (scope.batches and scope.judge and scope.criterion):
        return render(request, "results/empty.html", context)
    made, stale = snapshots.get(plan, scope.project, wait=False, **_names(scope))
    by_budget = request.GET.get("goal") == "budget"
    amount = request.GET.get("amount", "").strip()[:40] or ("20%" if by_budget else goals.next_target(made))
    context |= {"plan": made, "stale": stale, "by_budget": by_budget, "amount": amount}
    if made and not made.reason:
        try:
            context |= _planned(made, (goals.for_budget if by_budget else goals.for_target)(made, amount))
        except InputError as error:
            context["error"] = error
    return render(request, "results/plan.html", context)


def _planned(made: "Plan", answer: goals.Answer) -> dict[str, Any]:
    def priced(cost: float | None) -> str:
        return "" if cost is None else money(cost)

    return {
        "answer": answer,
        "stopping": goals.stopping(made),
        "onward": made.onward and result_charts.onward(made, answer.onward),
        "steps": [(point, priced(point.cost)) for point in made.onward[:: max(1, len(made.onward) // 10)]],
        "frontier": result_charts.frontier(made, answer.afresh.point if answer.afresh else None),
        "milestones": [(choice, priced(choice.point.cost)) for choice in goals.milestones(made)],
        "unpriced": [mix.name for mix in made.mixes if mix.judge_cost is None],
        "widths": [
            (width, n, priced(n * made.label_price) if n and made.label_price else "") for width, n in made.widths
        ],
    }


@require_GET
def learning(request: HttpRequest, slug: str) -> HttpResponse:
    scope = Scope.of(request, slug)
    context = _context(scope, "learning")
    if not (scope.batches and scope.judge and scope.criterion):
        return render(request, "results/empty.html", context)
    fits = corrections.fits(scope.project, scope.judge).filter(criterion=scope.criterion)
    context |= {"fit": fits.defer("items", "predictions").first(), "strategy": routing_of(scope.project).strategy}
    context |= {"active": active_judge(scope.project), "audit_shares": AUDIT_SHARES}
    return render(request, "results/learning.html", context)


@require_GET
def replay(request: HttpRequest, slug: str) -> HttpResponse:
    from calibrate.reports import simulation

    scope, asked = Scope.of(request, slug), request.GET.get("audit_share", "")
    context = _context(scope, "learning")
    if not (scope.batches and scope.judge and scope.criterion):
        return render(request, "results/empty.html", context)
    share = float(asked) if asked and asked in AUDIT_SHARES else scope.project.audit_share
    slow = simulation.is_slow(scope.project, scope.criterion, simulation.RUNS)
    found, stale = snapshots.get(
        simulation.compare, scope.project, wait="never" if slow else False, audit_share=share, **_names(scope)
    )
    context |= {"found": found, "stale": stale, "chart": found and found.curves and result_charts.replayed(found)}
    if found:
        context["rows"] = list(zip(found.shares, zip(*found.curves.values(), strict=True), strict=True))
    return render(request, "results/replay.html", context)


urlpatterns = [
    path("results", page, name="results"),
    path("results/plan", planner, name="plan"),
    path("results/learning", learning, name="learning"),
    path("results/replay", replay, name="replay"),
]
