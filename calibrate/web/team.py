"""The Team tab: members, invitations and API tokens."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db.models import Count, Q, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from annotations import access, accounts, budget
from annotations.errors import InputError
from annotations.models import Batch, Project, Role
from calibrate import configuration


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=Role.choices)


class InviteForm(RoleForm):
    budget = forms.CharField(max_length=40, label="Budget for each batch")


def _page(request: HttpRequest, project: Project, **shown_once: Any) -> HttpResponse:
    current = Q(labels__current=True)
    annotators = project.annotators.annotate(items=Count("labels__item", distinct=True, filter=current))
    work = {
        a.user_id or a.name: a for a in annotators.annotate(minutes=Sum("labels__seconds") / 60).select_related("user")
    }
    roles = {
        membership.user: membership.get_role_display() for membership in project.memberships.select_related("user")
    }
    for user in (access.user_of(request), *(annotator.user for annotator in work.values() if annotator.user)):
        roles.setdefault(user, "Administrator" if user.is_admin else "Former member")
    people = [(user.email, role, work.get(user.pk)) for user, role in roles.items()]
    people += [(annotator.name, "Imported name", annotator) for annotator in work.values() if not annotator.user]

    invite = shown_once.pop("invite", None) or InviteForm(initial={"budget": project.budget or budget.SUGGESTED})
    newest = Batch.objects.filter(project=project).first()
    size = f" ({round(0.2 * newest.size):,} of the newest batch's {newest.size:,})" if newest else ""
    invite.fields[
        "budget"
    ].help_text = f"We suggest 20% of the items{size}. It can also be a number of labels, money ($200), or none."
    context = {
        "project": project,
        "tab": "team",
        "people": people,
        "invite": invite,
        "invitations": project.invitations.filter(expires__gt=timezone.now()),
        "tokens": project.tokens.select_related("user"),
    }
    return render(request, "team.html", context | shown_once)


@require_GET
def page(request: HttpRequest, slug: str) -> HttpResponse:
    return _page(request, access.led_project(request, slug))


@require_POST
@never_cache
def invite(request: HttpRequest, slug: str) -> HttpResponse:
    project, form = access.led_project(request, slug), InviteForm(request.POST)
    try:
        if form.is_valid():
            configuration.configure(project, {"budget": form.cleaned_data["budget"]})
            address = reverse("join", args=[accounts.invite(project, form.cleaned_data["role"])])
            link = settings.PUBLIC_URL + address if settings.PUBLIC_URL else request.build_absolute_uri(address)
            local = request.get_host().startswith(("127.", "localhost", "[::1]")) and not settings.PUBLIC_URL
            return _page(request, project, link=link, local=local)
    except InputError as error:
        form.add_error("budget", str(error))
    return _page(request, project, invite=form)


@require_POST
@never_cache
def new_token(request: HttpRequest, slug: str) -> HttpResponse:
    project, form = access.led_project(request, slug), RoleForm(request.POST)
    role = form.cleaned_data["role"] if form.is_valid() else Role.ANNOTATOR
    return _page(request, project, secret=accounts.issue_token(project, access.user_of(request), role))


@require_POST
def withdraw(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    get_object_or_404(access.led_project(request, slug).invitations, pk=pk).delete()
    messages.success(request, "The invitation link no longer works.")
    return redirect("team", slug)


@require_POST
def revoke(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    get_object_or_404(access.led_project(request, slug).tokens, pk=pk).delete()
    messages.success(request, "The token no longer works.")
    return redirect("team", slug)


urlpatterns = [
    path("team", page, name="team"),
    path("team/invitations", invite, name="invite"),
    path("team/invitations/<int:pk>/withdraw", withdraw, name="withdraw_invitation"),
    path("team/tokens", new_token, name="new_token"),
    path("team/tokens/<int:pk>/revoke", revoke, name="revoke_token"),
]
