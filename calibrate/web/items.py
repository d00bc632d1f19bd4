"""The Items tab: where judge and people disagree, and why."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.http import require_GET

from annotations import human_labels
from annotations.models import Criterion, Item, Label
from annotations.texts import plain, turn_text, turns
from calibrate.reports import listing
from calibrate.web.disputes import remarks
from calibrate.web.scope import Scope
from judges.models import Summary, Verdict

PAGE = 30


class FilterForm(forms.Form):
    q = forms.CharField(required=False, max_length=500)
    show = forms.ChoiceField(required=False, choices=list(listing.SHOWS.items()))
    verdict = forms.CharField(required=False)
    label = forms.CharField(required=False)
    low = forms.FloatField(required=False)
    high = forms.FloatField(required=False)


@require_GET
def table(request: HttpRequest, slug: str) -> HttpResponse:
    scope, form = Scope.of(request, slug), FilterForm(request.GET)
    form.full_clean()  # A filter that cannot be read is left out.
    wanted = listing.Filter(**form.cleaned_data)
    context: dict[str, Any] = {"project": scope.project, "scope": scope, "tab": "items", "wanted": wanted}
    if scope.batches and scope.criterion:
        ids = listing.matching(scope.project, scope.batch, scope.judge, scope.criterion, wanted)
        page = Paginator(ids, PAGE).get_page(request.GET.get("page"))
        context |= {"page": page, "rows": _rows(scope, scope.criterion, list(page)), "shows": listing.SHOWS}
        exact = ((name, getattr(wanted, name)) for name in ("verdict", "label", "low", "high"))
        context["narrowed"] = [(name, value) for name, value in exact if value not in ("", None)]
    return render(request, "items/table.html", context)


def _predicted(scope: Scope, criterion: Criterion, ids: list[int]) -> Mapping[int, str]:
    from calibrate.routing import corrections  # NumPy stays out of start-up.

    return corrections.applied(criterion, scope.judge, ids)


def _rows(scope: Scope, criterion: Criterion, ids: list[int]) -> list[dict[str, Any]]:
    said = human_labels.by_item(criterion, human_labels.current_labels(criterion).filter(item__in=ids))
    summaries = {s.item_id: s for s in Summary.objects.filter(item__in=ids, judge=scope.judge, criterion=criterion)}
    verdicts = Verdict.objects.filter(
        item__in=ids, judge__in=scope.judge.voters if scope.judge else [], criterion=criterion
    )
    # The first reasoning given for the pooled verdict, or else the first of all.
    reasons: dict[int, Verdict] = {}
    for verdict in sorted(
        verdicts.exclude(rationale=""),
        key=lambda v: (v.item_id in summaries and v.value != summaries[v.item_id].value, v.pk),
    ):
        reasons.setdefault(verdict.item_id, verdict)
    predicted = _predicted(scope, criterion, ids)
    rows = []
    for item in Item.objects.filter(pk__in=ids).select_related("content").order_by("pk"):
        prompt = item.content.texts.prompt
        if not isinstance(prompt, str):
            prompt = next((turn_text(turn) for turn in turns(prompt) if turn.role == "user"), plain(prompt))
        rows.append(
            {"item": item, "prompt": prompt[:300], "summary": summaries.get(item.pk), "human": said.get(item.pk)}
            | {"reason": reasons.get(item.pk), "predicted": predicted.get(item.pk)}
        )
    return rows


@require_GET
def detail(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    scope = Scope.of(request, slug)
    item = get_object_or_404(Item.objects.select_related("content", "batch"), pk=pk, batch__project=scope.project)
    texts = item.content.texts
    context = {
        "project": scope.project,
        "scope": scope,
        "tab": "items",
        "item": item,
        "texts": texts,
        "fields": texts.fields(list(texts.extra)).items(),
        "captions": [" · ".join(filter(None, pair)) for pair in (("a", item.model_a), ("b", item.model_b))],
        "criteria": _opinions(scope, item),
        "tasks": remarks(item),
    }
    return render(request, "items/detail.html", context)


def _opinions(scope: Scope, item: Item) -> list[dict[str, Any]]:
    """For each criterion, what people said and what each judge said, the chosen criterion and judge first."""
    verdicts, labels = defaultdict(list), defaultdict(list)
    for verdict in Verdict.objects.filter(item=item).order_by("order", "sample"):
        verdicts[verdict.criterion_id, verdict.judge_id].append(verdict)
    for label in Label.objects.filter(item=item).select_related("annotator").order_by("-current", "pk"):
        labels[label.criterion_id].append(label)
    summaries = {(s.criterion_id, s.judge_id): s for s in Summary.objects.filter(item=item)}
    judges = sorted(scope.judges, key=lambda judge: judge != scope.judge)
    return [
        {
            "criterion": criterion,
            "human": human_labels.by_item(criterion, human_labels.current_labels(criterion).filter(item=item)).get(
                item.pk
            ),
            "labels": labels[criterion.pk],
            "predicted": _predicted(scope, criterion, [item.pk]).get(item.pk),
            "judges": [
                (judge, summaries[key], verdicts[key])
                for judge in judges
                if (key := (criterion.pk, judge.pk)) in summaries
            ],
        }
        for criterion in sorted(scope.criteria, key=lambda criterion: criterion != scope.criterion)
    ]


urlpatterns = [path("items", table, name="items"), path("items/<int:pk>", detail, name="item")]
