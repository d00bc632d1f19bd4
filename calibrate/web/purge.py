"""Purging from the browser: choose, confirm, then follow the job."""

from typing import Any

import msgspec
from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_GET, require_http_methods

from annotations import access
from annotations.errors import InputError
from annotations.models import Batch, Project
from calibrate import jobs, purge
from calibrate.models.jobs import Job


class PurgeForm(forms.Form):
    ids = forms.CharField(label="Item ids", widget=forms.Textarea({"rows": 4}), required=False, help_text="One a line.")
    older_than = forms.IntegerField(
        label="Or every item older than", min_value=0, required=False, help_text="Days since it was imported."
    )

    def __init__(self, data: Any, project: Project) -> None:
        super().__init__(data)
        names = list(Batch.objects.filter(project=project).values_list("name", flat=True))
        if len(names) > 1:
            choices = [("", "All batches"), *((name, name) for name in names)]
            self.fields["batch"] = forms.ChoiceField(label="In", choices=choices, required=False)

    def choice(self) -> purge.Choice:
        given = self.cleaned_data
        ids = [line for line in given["ids"].split("\n") if line.strip()]
        return purge.Choice(ids, given["older_than"], given.get("batch", ""), all_batches=True)


@require_http_methods(["GET", "POST"])
def page(request: HttpRequest, slug: str) -> HttpResponse:
    project = access.led_project(request, slug)
    form = PurgeForm(request.POST if request.method == "POST" else None, project)
    context = {"project": project, "tab": "settings", "form": form}
    if form.is_valid():
        try:
            context["would"] = purge.preview(project, form.choice())
        except InputError as error:
            form.add_error(None, str(error))
        else:
            if "confirm" in request.POST:
                return redirect("purging", slug, purge.start(project, form.choice(), access.user_of(request)).pk)
    return render(request, "gold/purge.html", context)


@require_GET
def status(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    project = access.led_project(request, slug)
    job = get_object_or_404(Job, project=project, pk=pk, handler=jobs.path_of(purge.purge_job))
    outcome = msgspec.convert(job.result, purge.Outcome | None)
    return render(request, "gold/purging.html", {"project": project, "tab": "settings", "job": job, "outcome": outcome})


urlpatterns = [path("purge", page, name="purge"), path("purge/<int:pk>", status, name="purging")]
