"""The upload page, and the progress of its imports."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_GET, require_http_methods

from annotations import access
from annotations.models import Intake
from calibrate import jobs
from calibrate.files import sources, uploads
from calibrate.files.outcome import Options, Report
from calibrate.models.jobs import Job


class OptionsForm(forms.Form):
    batch = forms.CharField(
        required=False,
        max_length=255,
        widget=forms.TextInput({"placeholder": "default", "list": "batches"}),
        help_text="A name for this set of items, such as this week's run. The newest batch is labelled first.",
    )
    scale = forms.CharField(
        required=False,
        widget=forms.TextInput({"placeholder": "From the files"}),
        help_text="Such as 1-5, if the verdicts do not use both ends; or categories, such as good, fair, poor.",
    )
    labels_random = forms.BooleanField(
        required=False,
        label="The labels in these files are on randomly chosen items",
        help_text="Only then can they speak for the unlabelled items too.",
    )


@require_http_methods(["GET", "POST"])
def page(request: HttpRequest, slug: str) -> HttpResponse:
    project = access.led_project(request, slug)
    form = OptionsForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        if files := request.FILES.getlist("files"):
            return redirect("import_status", slug, uploads.submit(project, files, Options(**form.cleaned_data)).pk)
        form.add_error(None, "Choose at least one file.")
    intakes = project.intakes.exclude(state=Intake.State.STAGING).exclude(report={}).order_by("-pk")[:20]
    history = [(intake.created, Report(**intake.report)) for intake in intakes]
    context = {"project": project, "tab": "import", "form": form, "history": history}
    return render(request, "imports/page.html", context | {"endings": ",".join(sources.ENDINGS)})


@require_GET
def status(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    project = access.led_project(request, slug)
    job = get_object_or_404(Job, project=project, pk=pk, handler=jobs.path_of(uploads.import_upload))
    context = {"project": project, "tab": "import", "job": job, "report": job.result and Report(**job.result)}
    return render(request, "imports/status.html", context)


urlpatterns = [path("import", page, name="import"), path("import/<int:pk>", status, name="import_status")]
