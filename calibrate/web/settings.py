"""Setting up a project: its name, guidelines, criteria, queue and prices."""

from typing import Any

import msgspec
from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from annotations import access, accounts, activity, projects
from annotations.errors import InputError
from annotations.models import Criterion, Label, Project, Role, User
from calibrate import configuration, criteria, lifecycle, rubrics
from calibrate.reports.figure import Figure
from calibrate.web.forms import CriterionForm, ProjectForm, QueueForm

get_or_post = require_http_methods(["GET", "POST"])


class NameForm(forms.Form):
    name = forms.CharField(max_length=120, widget=forms.TextInput({"autofocus": True}))


def _posted(request: HttpRequest, form: str | None = None) -> Any:
    return request.POST if request.method == "POST" and request.POST.get("form") == form else None


@get_or_post
def new_project(request: HttpRequest) -> HttpResponse:
    user, form = access.user_of(request), NameForm(_posted(request))
    if not access.may_create_projects(user):
        raise PermissionDenied
    if not form.is_valid():
        return render(request, "settings/new.html", {"form": form})
    with transaction.atomic():
        project = projects.create(form.cleaned_data["name"])
        accounts.join(project, user, Role.LEAD)
    return redirect("overview", project.slug)


@get_or_post
def page(request: HttpRequest, slug: str) -> HttpResponse:
    project = access.led_project(request, slug)
    about, queue = ProjectForm(project, _posted(request, "about")), QueueForm(project, _posted(request, "queue"))
    try:
        if about.is_valid():
            _describe(project, about, access.user_of(request))
        elif queue.is_valid():
            configuration.configure(project, *queue.changes(), actor=access.user_of(request))
    except InputError as error:
        queue.add_error(None, str(error))
    if about.is_valid() or queue.is_valid():
        messages.success(request, "Saved.")
        return redirect("settings", slug)
    context = {"project": project, "tab": "settings", "about": about, "queue": queue, "rubrics": project.rubrics.all()}
    return render(request, "settings/page.html", context | {"criteria": Criterion.objects.filter(project=project)})


def _describe(project: Project, form: ProjectForm, actor: User) -> None:
    changes = {key: form.cleaned_data[key] for key in form.changed_data if key != "meaning"}
    what = f"Changed the project's {' and '.join(changes).replace('_', ' ')}."
    if form.reworded:
        with rubrics.new_version(project, actor, what, afresh=form.afresh):
            Project.objects.filter(pk=project.pk).update(**changes)
    elif changes:
        Project.objects.filter(pk=project.pk).update(**changes)
        activity.record(project, actor, what)


@require_GET
def rubric(request: HttpRequest, slug: str, number: int) -> HttpResponse:
    project = access.led_project(request, slug)
    version = get_object_or_404(project.rubrics, number=number)
    context: dict[str, Any] = {"project": project, "tab": "settings", "rubric": version}
    kept = ((row.get("batch"), msgspec.convert(row, Figure)) for row in version.figures or [])
    context["figures"] = [(batch, figure) for batch, figure in kept if figure.text or figure.interval]
    context["labels"] = Label.objects.filter(criterion__project=project, rubric=number).count()
    return render(request, "settings/rubric.html", context)


@require_POST
def archive(request: HttpRequest, slug: str) -> HttpResponse:
    lifecycle.archive(access.led_project(request, slug), "archive" in request.POST, access.user_of(request))
    return redirect("settings", slug)


@require_POST
def delete(request: HttpRequest, slug: str) -> HttpResponse:
    project = access.led_project(request, slug)
    try:
        lifecycle.delete(project, request.POST.get("name", ""), access.user_of(request))
    except InputError as error:
        messages.error(request, str(error))
        return redirect("settings", slug)
    messages.success(request, f"{project.name} is deleted.")
    return redirect("home")


@get_or_post
def criterion(request: HttpRequest, slug: str, pk: int | None = None) -> HttpResponse:
    project = access.led_project(request, slug)
    edited = Criterion() if pk is None else get_object_or_404(Criterion.objects, project=project, pk=pk)
    form = CriterionForm(project, edited, _posted(request))
    try:
        if form.is_valid():
            criteria.save(project, edited, form.declaration(), access.user_of(request), afresh=form.afresh)
            describe = pk is None and edited.kind != "pair"
            messages.success(request, "Added. Now say what each value means." if describe else "Saved.")
            return redirect("criterion", slug, edited.pk) if describe else redirect("settings", slug)
    except InputError as error:
        form.add_error(None, str(error))
    context = {"project": project, "tab": "settings", "form": form, "criterion": edited}
    return render(request, "settings/criterion.html", context | {"removable": pk and not criteria.is_used(edited)})


@require_POST
def delete_criterion(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    found = get_object_or_404(Criterion.objects, project=access.led_project(request, slug), pk=pk)
    try:
        criteria.delete(found, access.user_of(request))
    except InputError as error:
        messages.error(request, str(error))
    return redirect("settings", slug)


urlpatterns = [
    path("settings", page, name="settings"),
    path("settings/rubrics/<int:number>", rubric, name="rubric"),
    path("settings/archive", archive, name="archive"),
    path("settings/delete", delete, name="delete_project"),
    path("settings/criteria/new", criterion, name="new_criterion"),
    path("settings/criteria/<int:pk>", criterion, name="criterion"),
    path("settings/criteria/<int:pk>/delete", delete_criterion, name="delete_criterion"),
]
