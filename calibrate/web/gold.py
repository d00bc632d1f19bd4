"""The Gold sets tab."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from annotations import access
from annotations.errors import InputError
from calibrate import jobs
from calibrate.files import exports
from calibrate.gold import Filters
from calibrate.goldsets import differences, exporting, sets
from calibrate.goldsets.stock import Stock, stock
from calibrate.models.gold import GoldSet
from calibrate.models.jobs import Job
from calibrate.reports import snapshots
from calibrate.web import purge
from calibrate.web.scope import Scope

INLINE_LABELS = 20_000
_CHANGES_SHOWN = 200


class FreezeForm(forms.Form):
    name = forms.CharField(max_length=80, help_text="It names this version for good.")
    description = forms.CharField(max_length=sets.MAX_TEXT, required=False, help_text="Optional, for the data card.")
    min_agreement = forms.TypedChoiceField(
        label="Agreement",
        choices=[("", "Any gold label"), ("0.66", "Two in three, or more"), ("1", "Unanimous")],
        coerce=float,
        required=False,
    )
    min_annotators = forms.TypedChoiceField(
        label="Labelled by",
        choices=[("", "Any number of people"), ("2", "Two people or more"), ("3", "Three people or more")],
        coerce=int,
        required=False,
    )

    def __init__(self, data: Any, available: Stock, name: str) -> None:
        super().__init__(data, initial={"name": name})
        for field, names in (("criteria", [r.name for r in available.rubrics]), ("categories", available.categories)):
            if len(names) > 1:
                self.fields[field] = forms.MultipleChoiceField(
                    label=field.capitalize(),
                    choices=[(name, name) for name in names],
                    widget=forms.CheckboxSelectMultiple if len(names) <= 30 else forms.SelectMultiple,
                    required=False,
                    help_text="Choose none to take them all.",
                )

    def filters(self, batch: str) -> Filters:
        return Filters(batch, **{k: v for k, v in self.cleaned_data.items() if v and k in Filters.__struct_fields__})


@require_http_methods(["GET", "POST"])
def page(request: HttpRequest, slug: str) -> HttpResponse:
    scope = Scope.of(request, slug)
    project = scope.project
    posted = request.method == "POST"  # Its filters must be read against what there is now.
    kept, stale = snapshots.get(stock, project, wait=posted, batch=scope.batch_name)
    available = kept or Stock(0, {}, [], [])
    form = FreezeForm(request.POST if posted else None, available, sets.next_name(project))
    if form.is_valid():
        name, filters, user = form.cleaned_data["name"], form.filters(scope.batch_name), access.user_of(request)
        try:
            if available.size > INLINE_LABELS:
                job = sets.start_freezing(project, name, filters, user, form.cleaned_data["description"])
                return redirect("gold_freezing", slug, job.pk)
            sets.freeze(project, name, filters, user, form.cleaned_data["description"])
            return redirect("gold_set", slug, name)
        except InputError as error:
            form.add_error(None, str(error))
    context = {
        "scope": scope,
        "stock": available,
        "stale": stale,
        "queued": any(batch.turns for batch in ([scope.batch] if scope.batch else scope.batches)),
        "form": form,
        "sets": [(gold_set, sets.card_of(gold_set)) for gold_set in sets.frozen(project)],
        "formats": exports.suiting(rubric.kind for rubric in available.rubrics),
        "tables": exports.TABLES,
    }
    return render(request, "gold.html", context | {"project": project, "tab": "gold"})


@require_GET
def freezing(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    project = access.led_project(request, slug)
    job = get_object_or_404(Job, project=project, pk=pk, handler=jobs.path_of(sets.freeze_job))
    if job.state != Job.State.DONE:
        return render(request, "gold/freezing.html", {"project": project, "tab": "gold", "job": job})
    done = redirect("gold_set", slug, job.key)
    return HttpResponse(headers={"HX-Redirect": done.url}) if "HX-Request" in request.headers else done


def _led_set(request: HttpRequest, slug: str, name: str) -> GoldSet:
    project = access.led_project(request, slug)
    try:
        return sets.find(project, name)
    except InputError:
        raise Http404 from None


@require_GET
def one_set(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    gold_set = _led_set(request, slug, name)
    card = sets.card_of(gold_set)
    rubrics = [entry.rubric for entry in card.criteria]
    context = {"set": gold_set, "card": card, "rubrics": rubrics, "formats": exports.suiting(r.kind for r in rubrics)}
    return render(request, "gold/set.html", context | {"project": gold_set.project, "tab": "gold"})


@require_GET
def changes(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    gold_set = _led_set(request, slug, name)
    project = gold_set.project
    others = list(sets.frozen(project).exclude(pk=gold_set.pk).values_list("name", flat=True))
    new = request.GET["to"] if request.GET.get("to") in others else sets.CURRENT
    context: dict[str, Any] = {"project": project, "tab": "gold", "set": gold_set, "others": others, "new": new}
    try:
        context["difference"] = differences.between(project, name, new, _CHANGES_SHOWN)
    except InputError as error:
        context["error"] = error
    return render(request, "gold/changes.html", context | {"limit": _CHANGES_SHOWN})


@require_GET
def card_file(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, f"{slug}-{name}-card.md")}
    card = sets.markdown(_led_set(request, slug, name))
    return HttpResponse(card, content_type="text/markdown; charset=utf-8", headers=headers)


@require_POST
def withdraw(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    gold_set = _led_set(request, slug, name)
    try:
        sets.withdraw(gold_set, request.POST.get("reason", ""), access.user_of(request))
    except InputError as error:
        messages.error(request, str(error))
    return redirect("gold_set", slug, name)


@require_GET
def download(request: HttpRequest, slug: str, name: str = "", format: str = "") -> HttpResponseBase:
    project, asked = _led_set(request, slug, name).project if name else access.led_project(request, slug), request.GET
    if format and format not in exports.FORMATS:
        raise Http404
    criteria = [criterion for criterion in asked.getlist("criterion") if criterion]
    try:
        return exporting.export(
            project,
            access.user_of(request),
            format or asked.get("format", "jsonl"),
            Filters(asked.get("batch", ""), criteria, split=asked.get("split", "")),
            gold_set=name,
            final="final" in asked,
            named="names" in asked,
        ).download()
    except InputError as error:
        messages.error(request, str(error))
        return redirect("gold_set", slug, name) if name else redirect("gold", slug)


urlpatterns = [
    path("gold", page, name="gold"),
    path("gold.<slug:format>", download, name="gold_download"),
    path("gold/download", download, name="gold_export"),
    path("gold/freezing/<int:pk>", freezing, name="gold_freezing"),
    path("gold/sets/<str:name>", one_set, name="gold_set"),
    path("gold/sets/<str:name>/download", download, name="gold_set_download"),
    path("gold/sets/<str:name>/card.md", card_file, name="gold_set_card"),
    path("gold/sets/<str:name>/changes", changes, name="gold_set_changes"),
    path("gold/sets/<str:name>/withdraw", withdraw, name="gold_set_withdraw"),
    *purge.urlpatterns,
]
