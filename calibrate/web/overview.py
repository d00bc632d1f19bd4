"""The Overview tab."""

from typing import TYPE_CHECKING, Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_GET

from calibrate.reports import snapshots
from calibrate.web import advice, charts
from calibrate.web.scope import Scope

if TYPE_CHECKING:
    from calibrate.reports.overview import Overview

MAX_MATRIX = 12
GLOSSARY = {
    "fail_recall": ("Failures caught", "Of the items that people fail, the share that the judge fails too."),
    "pass_recall": ("Passes kept", "Of the items that people pass, the share that the judge passes too."),
    "accuracy": ("Accuracy", "How often the judge and people agree."),
    "kappa": ("Cohen's kappa", "Beyond chance: 0 is guessing, 1 is perfect."),
    "kappa_quadratic": ("Quadratic kappa", "Like kappa, but a near miss counts for far more than a wide one."),
    "pi": ("Scott's pi", "Like kappa, but a judge loses more by favouring one answer."),
    "alpha": ("Krippendorff's alpha", "Like pi, on the same footing as people's agreement with each other."),
    "annotator_alpha": ("People with each other", "Like kappa. A judge can hardly beat this."),
    "hybrid_accuracy": ("Final accuracy", "Of the final verdicts: people's label, or else the judge's verdict."),
    "labels": ("Labels", "n counts the items that they are on."),
    "human_cost": ("Labelling cost", "From the price per label, or from active time and the hourly rate."),
    "judge_cost": ("Judge cost", "The sum of its verdicts' costs."),
    "cost_per_point": ("Cost per point", "Labelling cost for each point of accuracy gained. n counts corrections."),
}
_AGREEMENT = ("fail_recall", "pass_recall", "accuracy", "kappa", "kappa_quadratic")
_COST = ("human_cost", "judge_cost", "cost_per_point")


@require_GET
def page(request: HttpRequest, slug: str) -> HttpResponse:
    scope = Scope.of(request, slug)
    context: dict[str, Any] = {"project": scope.project, "scope": scope, "tab": "overview"}
    if not (scope.batches and scope.judge and scope.criterion):
        return render(request, "overview/start.html", context)

    from calibrate.reports.overview import overview  # NumPy stays out of start-up.

    seen, context["stale"] = snapshots.get(
        overview, scope.project, batch=scope.batch_name, criterion=scope.criterion.pk, judge=scope.judge.name
    )
    return render(request, "overview/page.html", context | (_drawn(scope, seen) if seen else {}))


def _drawn(scope: Scope, seen: "Overview") -> dict[str, Any]:
    def tiles(*names: str) -> list[tuple[Any, ...]]:
        shows = {"annotator_alpha": "shared", "fail_recall": "disagree", "accuracy": "disagree"}
        return [
            (seen.figures[name], *GLOSSARY[name], scope.url("items", show=shows.get(name, "labelled")))
            for name in names
            if name in seen.figures
        ]

    def known(*names: str) -> list[str]:
        return [name for name in names if seen.figures[name].value is not None]

    left = advice.items_left(scope, seen)
    return {
        "seen": seen,
        "figures": seen.figures,
        "trust": advice.trust(seen.figures),
        "advice": advice.next_step(scope, seen, left),
        "target": seen.items if left is None else min(seen.items, seen.labelled + left),
        "agreement_tiles": tiles(*_AGREEMENT, *known("annotator_alpha")),
        "more_tiles": tiles("pi", "alpha"),
        "cost_tiles": tiles("hybrid_accuracy", *known(*_COST), *["labels"] * (len(known(*_COST)) < 3)),
        "matrix": _matrix(scope, seen),
        "bands": seen.bands
        and charts.error_by_entropy(seen.bands, lambda band: scope.url("items", low=band.low, high=band.high)),
        "frontier": seen.frontier and charts.accuracy_by_spend(seen.frontier, seen.figures["hybrid_accuracy"]),
    }


def _matrix(scope: Scope, seen: "Overview") -> dict[str, Any] | None:
    """Shaded by the estimated share of all items or, with no estimate, by the labelled ones."""
    assert scope.criterion
    values, table = scope.criterion.values, seen.table if seen.estimated else seen.labelled_table
    if len(table) != len(values) or not any(map(any, seen.labelled_table)):
        return None
    weight = [sum(table[k]) + sum(row[k] for row in table) for k in range(len(values))]
    shown = sorted(sorted(range(len(values)), key=lambda k: -weight[k])[:MAX_MATRIX])
    total, peak = sum(map(sum, table)), max(map(max, table))

    def cell(h: int, k: int) -> dict[str, Any]:
        url = scope.url("items", verdict=values[h], label=values[k])
        shade = round(4 * (table[h][k] / peak) ** 0.5)
        return {
            "share": 100 * table[h][k] / total,
            "n": seen.labelled_table[h][k],
            "url": url,
            "shade": shade,
            "agrees": h == k,
        }

    rows = [(values[h], [cell(h, k) for k in shown]) for h in shown]
    return {"values": [values[k] for k in shown], "rows": rows, "cut": len(shown) < len(values)}


@require_GET
def comparison(request: HttpRequest, slug: str) -> HttpResponse:
    """Every judge on every criterion. The Overview loads it last, as it can take a while."""
    from calibrate.reports.overview import comparison as build

    scope = Scope.of(request, slug)
    found, stale = snapshots.get(build, scope.project, batch=scope.batch_name)
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for figure in found or ():
        if figure.judge and figure.criterion:
            key = {"judge": figure.judge, "criterion": figure.criterion}
            row = rows.setdefault((figure.judge, figure.criterion), key | {"url": scope.url("overview", **key)})
            row.setdefault("figures", []).append(figure)
    order = {criterion.name: position for position, criterion in enumerate(scope.criteria)}
    ranked = sorted(rows.values(), key=lambda row: (order.get(row["criterion"], 0), -(row["figures"][0].value or 0)))
    return render(request, "overview/comparison.html", {"scope": scope, "rows": ranked, "stale": stale})


urlpatterns = [path("", page, name="overview"), path("comparison", comparison, name="comparison")]
