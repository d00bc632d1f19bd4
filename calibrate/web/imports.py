"""The upload page, the preview of a mapping, an import's progress, and its report."""

from dataclasses import asdict
from typing import cast
from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_GET, require_http_methods

from annotations import access
from annotations.errors import InputError
from annotations.models import Project, User
from calibrate.files import history, preview, records, sources, tables, uploads
from calibrate.files.outcome import Options, Report
from calibrate.web import import_forms
from calibrate.web.import_forms import OptionsForm, PreviewForm


def _render(request: HttpRequest, name: str, project: Project, **context: object) -> HttpResponse:
    return render(request, f"imports/{name}.html", {"project": project, "tab": "import", **context})


def _start(
    request: HttpRequest, project: Project, upload: str, options: Options, chosen: sources.Saved, asked: bool = False
) -> HttpResponse:
    job = uploads.start(project, upload, options, cast(User, request.user), chosen, asked=asked)
    return redirect("import_status", project.slug, job.pk)


def _preview_url(project: Project, upload: str, query: dict[str, object]) -> str:
    given = urlencode({name: str(value) for name, value in query.items() if value})
    return f"{reverse('import_preview', args=[project.slug, upload])}?{given}".rstrip("?")


@require_http_methods(["GET", "POST"])
def page(request: HttpRequest, slug: str) -> HttpResponse:
    """Files in which nothing had to be guessed are imported at once."""
    project = access.led_project(request, slug)
    form = OptionsForm(project, request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            if not (files := request.FILES.getlist("files")):
                raise InputError("Choose at least one file.")
            upload, options = uploads.store(project, files), Options(**form.cleaned_data)
            previews = preview.of(uploads.stored(project, upload), options, sources.remembered(slug))
            if any(found.needs_a_look for found in previews):
                return redirect(_preview_url(project, upload, form.cleaned_data))
            return _start(request, project, upload, options, {})
        except InputError as error:
            form.add_error(None, str(error))
    running = history.jobs_of(project).filter(lease_until__isnull=False)
    endings = ",".join([*tables.ENDINGS, ".gz", ".txt"])
    return _render(
        request, "page", project, form=form, history=history.recent(project), running=running, endings=endings
    )


@require_http_methods(["GET", "POST"])
def check(request: HttpRequest, slug: str, upload: UUID) -> HttpResponse:
    project = access.led_project(request, slug)
    posted = request.POST if request.method == "POST" else QueryDict()
    if "cancel" in posted:
        uploads.discard(project, str(upload))
        return redirect("import", slug)
    try:
        files = uploads.stored(project, str(upload))
    except InputError as error:
        messages.error(request, str(error))
        return redirect("import", slug)

    form, saved = PreviewForm(project, posted or request.GET), sources.remembered(slug)
    form.full_clean()
    options = Options(**form.cleaned_data)
    earlier = history.jobs_of(project).filter(key=str(upload)).order_by("pk").last()
    chosen = earlier.arguments["chosen"] if earlier else {}
    problem, refusal = "", earlier.error if earlier else ""
    try:
        chosen = import_forms.chosen_mappings(posted) or chosen
    except InputError as error:
        problem = str(error)
    previews = preview.of(files, options, saved | chosen)
    if "start" in posted and not (form.errors or problem):
        if not any(found.problem or found.unknown_values for found in previews):
            return _start(request, project, str(upload), options, chosen, records.UNCONFIRMED_NAME in refusal)
        problem = "Settle what is marked below, then import."
    for found in previews:
        found.remembered &= found.signature not in chosen
    cards = import_forms.cards(previews, posted)
    unreadable = any(found.problem and not found.columns for found in previews) or "scale" in refusal
    choices = {"roles": import_forms.ROLES, "meanings": import_forms.PAIR_MEANINGS}
    faults = {"problem": problem, "refusal": refusal, "unreadable": unreadable}
    return _render(request, "preview", project, form=form, cards=cards, **choices, **faults)


@require_GET
def status(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    project = access.led_project(request, slug)
    job = get_object_or_404(history.jobs_of(project), pk=pk)
    if "undo" in job.arguments:
        return _render(request, "undoing", project, job=job)
    again = _preview_url(project, job.key, asdict(Options(**job.arguments["options"] | {"map": ()})))
    report = job.result and Report(**job.result)
    unjudged = report and report.items and not (report.verdicts or report.known_verdicts)
    return _render(request, "status", project, job=job, report=report, again=again, unjudged=unjudged)


@require_http_methods(["GET", "POST"])
def report(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    """Posting undoes the import."""
    project = access.led_project(request, slug)
    try:
        intake = history.find(project, pk)
    except InputError:
        raise Http404 from None
    if request.method == "POST":
        try:
            job = history.start_undoing(project, pk, cast(User, request.user), discard="discard" in request.POST)
            return redirect("import_status", slug, job.pk)
        except InputError as error:
            messages.error(request, str(error))
    undoing = {"obstacle": history.obstacle(intake), "losses": history.losses(intake)}
    return _render(request, "report", project, report=Report(**intake.report), when=intake.created, **undoing)


urlpatterns = [
    path("import", page, name="import"),
    path("import/<int:pk>", status, name="import_status"),
    path("import/<uuid:upload>", check, name="import_preview"),
    path("imports/<int:pk>", report, name="import_report"),
]
