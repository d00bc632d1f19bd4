"""The Items tab: where judge and people disagree, and why."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.http import require_GET

from annotations import access, human_labels
from annotations.models import Criterion, Item, Label
from annotations.texts import plain, turn_text, turns
from calibrate.reports import listing
from calibrate.reports.withholding import TEST, UNLABELLED, Screen
from calibrate.web.disputes import remarks
from calibrate.web.scope import Scope
from judges.models import Summary, Verdict

PAGE = 30
_MAIN_SHOWS = 4


class FilterForm(forms.Form):
    q = forms.CharField(required=False, max_length=500)
    show = forms.ChoiceField(required=False, choices=list(listing.SHOWS.items()))
    model = forms.CharField(required=False)
    category = forms.CharField(required=False)
    verdict = forms.CharField(required=False)
    label = forms.CharField(required=False)
    low = forms.FloatField(required=False)
    high = forms.FloatField(required=False)
    after = forms.IntegerField(required=False, min_value=0)
    found = forms.RegexField(rf"^\d{{1,18}}(-\d{{1,18}}){{0,{PAGE}}}$", required=False)

    def wanted(self) -> listing.Filter:
        """A filter that cannot be read is left out."""
        self.full_clean()
        found = self.cleaned_data.pop("found", "")
        return listing.Filter(**self.cleaned_data, found=tuple(int(pk) for pk in found.split("-") if pk))


def _context(request: HttpRequest, scope: Scope) -> tuple[Screen, dict[str, Any]]:
    screen = Screen(scope.project, access.user_of(request), request.GET.getlist("reveal"))
    kept = "&".join([scope.query(), urlencode({"reveal": screen.revealed}, doseq=True)]).strip("&")
    context = {"project": scope.project, "scope": scope, "tab": "items", "kept": kept, "revealed": screen.revealed}
    return screen, context | {"with": {reason: [*screen.revealed, reason] for reason in (UNLABELLED, TEST)}}


@require_GET
def table(request: HttpRequest, slug: str) -> HttpResponse:
    scope, wanted = Scope.of(request, slug), FilterForm(request.GET).wanted()
    screen, context = _context(request, scope)
    if not (scope.batches and scope.criterion):
        return render(request, "items/table.html", context)
    search = partial(listing.matching, screen, scope.batch, scope.judge, scope.criterion)
    if wanted == listing.Filter() and (found := search(replace(wanted, show="disagree"))).ids:
        show = "disagree"
    else:
        found, show = search(wanted), wanted.show or "all"
    if found.stopped_at is None and not wanted.after:
        context["page"] = page = Paginator(found.ids, PAGE).get_page(request.GET.get("page"))
        ids = list(page)
    else:  # A long search has no count, and goes on from where it got to.
        ids = list(found.ids[:PAGE])
        if len(found.ids) > PAGE or (len(ids) == PAGE and found.stopped_at):
            context["next_after"] = ids[-1]
        elif found.stopped_at:
            context["searching"] = {"after": found.stopped_at, "found": "-".join(map(str, ids))}
    shows, rows = list(listing.SHOWS.items()), _rows(scope, screen, scope.criterion, ids)
    exact = ((name, getattr(wanted, name)) for name in ("show", "model", "category", "verdict", "label", "low", "high"))
    context |= {
        "wanted": wanted,
        "found": found,
        "rows": rows,
        "show": show,
        "main_shows": [(k, text) for n, (k, text) in enumerate(shows) if n < _MAIN_SHOWS or k == show],
        "more_shows": shows[_MAIN_SHOWS:],
        "narrowed": [(name, value) for name, value in exact if value not in ("", None)],
        "held": {row["held"] for row in rows} | found.held.keys(),
        "reasoned": any(row["reason"] for row in rows),
    }
    return render(request, "items/table.html", context)


def _predicted(scope: Scope, criterion: Criterion, ids: list[int]) -> Mapping[int, str]:
    from calibrate.routing import corrections  # NumPy stays out of start-up.

    return corrections.applied(criterion, scope.judge, ids)


def _rows(scope: Scope, screen: Screen, criterion: Criterion, ids: list[int]) -> list[dict[str, Any]]:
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
        held = screen.reason(item.pk, item.question, item.wanted, labelled=item.pk in said)
        summary = summaries.get(item.pk)
        row = {"item": item, "prompt": prompt[:300], "human": said.get(item.pk), "entropy": summary and summary.entropy}
        shown = {"verdict": summary and summary.value, "reason": reasons.get(item.pk)}
        shown["predicted"] = predicted.get(item.pk)
        held = held if any(shown.values()) else None
        rows.append(row | {"held": held} | (dict.fromkeys(shown) if held else shown))
    return rows


@require_GET
def detail(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    scope = Scope.of(request, slug)
    item = get_object_or_404(Item.objects.select_related("content", "batch"), pk=pk, batch__project=scope.project)
    (screen, context), texts, criteria = _context(request, scope), item.content.texts, _opinions(scope, item)
    labelled, judged = (any(row[side] for row in criteria) for side in ("human", "judges"))
    held = judged and screen.reason(item.pk, item.question, item.wanted, labelled=labelled)
    models = ("", "") if held == UNLABELLED else (item.model_a, item.model_b)
    context |= {
        "held": held,
        "model": "" if scope.project.pairs else models[0],
        "item": item,
        "texts": texts,
        "fields": texts.fields(list(texts.extra)).items(),
        "captions": [" · ".join(filter(None, pair)) for pair in zip("ab", models, strict=True)],
        "criteria": criteria,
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
