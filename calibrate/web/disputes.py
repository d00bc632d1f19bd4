"""Team, Disputes: a lead settles items without seeing the verdict. Also the second looks taken from an item's page."""

from contextlib import suppress
from typing import Any

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_GET, require_POST

from annotations import access, human_labels, labelling, rulings
from annotations.choices import choices
from annotations.errors import InputError
from annotations.models import Criterion, Item, Label, Task
from calibrate.web.scope import Scope
from judges.models import Summary


def _number(text: str | None) -> int:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 18 else 0


@require_GET
def page(request: HttpRequest, slug: str) -> HttpResponse:
    scope = Scope.of(request, slug)
    waiting = rulings.disputes(scope.project, majorities="majorities" in request.GET)
    item = waiting.filter(pk__gt=_number(request.GET.get("after"))).select_related("content").first()
    context: dict[str, Any] = {"project": scope.project, "tab": "team", "section": "disputes", "item": item}
    context |= {"waiting": waiting.count(), "majorities": "majorities" in request.GET}
    context["settled"] = _revealed(scope, _number(request.GET.get("settled")))
    if item:
        tasks = list(remarks(item))
        flagged, texts = any(task.flagged for task in tasks), item.content.texts
        context |= {"texts": texts, "fields": texts.fields(scope.project.shown_fields).items(), "captions": ("a", "b")}
        context |= {"tasks": tasks, "questions": [q for c in scope.criteria if (q := _question(item, c, flagged))]}
    return render(request, "team/disputes.html", context)


def remarks(item: Item) -> Any:
    """The item's tasks that came with a note, a flag or a skip."""
    remarkable = ~Q(note="") | Q(flagged=True) | Q(state=Task.State.SKIPPED)
    return item.tasks.filter(remarkable).select_related("annotator")


def _question(item: Item, criterion: Criterion, flagged: bool) -> dict[str, Any] | None:
    labels = human_labels.current_labels(criterion).filter(item=item)
    human = human_labels.by_item(criterion, labels).get(item.pk)
    if human and (human.ruled or (len(set(human.votes)) == 1 and not flagged)):
        return None
    votes = list(labels.select_related("annotator"))
    keys = {labelling.stored_value(criterion, choice.value, False): choice.key for choice in choices(criterion)}
    options = [
        (value, keys.get(value, ""), [vote.annotator.name for vote in votes if vote.value == value])
        for value in keys or criterion.values
    ]
    return {"criterion": criterion, "options": options}


def _revealed(scope: Scope, pk: int) -> dict[str, Any] | None:
    """The last ruling beside the judge's verdict, which is shown only now."""
    ruled = Label.objects.filter(item=pk, criterion__project=scope.project, current=True, source__in=Label.BY_LEAD)
    verdicts = dict(Summary.objects.filter(item=pk, judge=scope.judge).values_list("criterion", "value"))
    rows = [(label, verdicts.get(label.criterion_id)) for label in ruled.select_related("criterion")]
    return {"item": pk, "rows": rows, "judge": scope.judge} if rows else None


def _values(request: HttpRequest, scope: Scope) -> dict[str, str]:
    posted = {criterion.name: request.POST.get(f"criterion_{criterion.pk}") for criterion in scope.criteria}
    if values := {name: value for name, value in posted.items() if value}:
        return values
    raise InputError("Choose a value first.")


@require_POST
def settle(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    scope = Scope.of(request, slug)
    item, seconds = get_object_or_404(Item.objects, pk=pk, batch__project=scope.project), None
    with suppress(KeyError, ValueError):
        seconds = max(0.0, min(labelling.MAX_SECONDS, float(request.POST["seconds"])))
    address = reverse("disputes", args=[slug]) + ("?majorities&" if "majorities" in request.POST else "?")
    try:
        rulings.rule(item, access.user_of(request), _values(request, scope), seconds=seconds)
    except InputError as error:
        messages.error(request, str(error))
        return redirect(f"{address}after={pk - 1}")
    return redirect(f"{address}after={pk}&settled={pk}")


@require_POST
def second_look(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    scope, lead = Scope.of(request, slug), access.user_of(request)
    item = get_object_or_404(Item.objects, pk=pk, batch__project=scope.project)
    try:
        if "ask" in request.POST:
            rulings.ask_again(item, lead)
            messages.success(request, "The next annotator who has not seen this item will get it, budget allowing.")
        else:
            rulings.rule(item, lead, _values(request, scope), saw_verdict=True)
            messages.success(request, "Corrected. The Overview shows agreement before and after such corrections.")
    except InputError as error:
        messages.error(request, str(error))
    return redirect(f"{reverse('item', args=[slug, pk])}?{request.GET.urlencode()}")


urlpatterns = [
    path("team/disputes", page, name="disputes"),
    path("team/disputes/<int:pk>", settle, name="settle"),
    path("items/<int:pk>/second-look", second_look, name="second_look"),
]
