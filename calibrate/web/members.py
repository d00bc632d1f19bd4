"""Team, Members: members, invitations, password links and API tokens."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from annotations import access, accounts, activity, budget, team
from annotations.errors import InputError
from annotations.models import Batch, Project, Role
from calibrate import configuration


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=Role.choices)


class InviteForm(RoleForm):
    """The budget is asked for here, since inviting people is what starts to spend it."""

    budget = forms.CharField(max_length=40, label="Budget for each batch")
    price_per_label = forms.CharField(
        max_length=40, required=False, help_text="In dollars. Optional, unless the budget is money."
    )


def _page(request: HttpRequest, project: Project, invite: InviteForm | None = None, **shown_once: Any) -> HttpResponse:
    newest = Batch.objects.filter(project=project).first()
    suggested = budget.suggested(project, newest)
    size = f" ({round(suggested.amount * newest.size):,} of the newest batch's {newest.size:,})" if newest else ""
    amount = f"{suggested} of the items{size}" if suggested.unit == "share" else f"{suggested} labels"
    # The suggestion is filled in only for the first invitation. After that, no cap is what the lead chose.
    asked = project.invitations.exists() or project.memberships.filter(role=Role.ANNOTATOR).exists()
    invite = invite or InviteForm(initial={"budget": project.budget or ("none" if asked else str(suggested))})
    invite.fields["budget"].help_text = (
        f"Labelling stops there. We suggest {amount}. "
        "Give a share of the items, a number of labels, none, or money ($200), which pays for the judge's runs too."
    )
    if project.price_per_label is not None or project.hourly_rate is not None:
        del invite.fields["price_per_label"]
    context = {
        "project": project,
        "tab": "team",
        "section": "members",
        "memberships": project.memberships.select_related("user").order_by("pk"),
        "invite": invite,
        "invitations": project.invitations.filter(expires__gt=timezone.now()),
        "tokens": project.tokens.select_related("user"),
        "local": request.get_host().startswith(("127.", "localhost", "[::1]")) and not settings.PUBLIC_URL,
    }
    return render(request, "team/members.html", context | shown_once)


def _link(request: HttpRequest, name: str, secret: str) -> str:
    address = reverse(name, args=[secret])
    return settings.PUBLIC_URL + address if settings.PUBLIC_URL else request.build_absolute_uri(address)


@require_GET
def page(request: HttpRequest, slug: str) -> HttpResponse:
    return _page(request, access.led_project(request, slug))


@require_POST
@never_cache
def invite(request: HttpRequest, slug: str) -> HttpResponse:
    project, user, form = access.led_project(request, slug), access.user_of(request), InviteForm(request.POST)
    try:
        if form.is_valid():
            given = {key: form.cleaned_data[key] for key in ("budget", "price_per_label") if form.cleaned_data[key]}
            configuration.configure(project, given, actor=user)
            project.refresh_from_db()
            secret = accounts.invite(project, form.cleaned_data["role"])
            activity.record(project, user, f"Made an invitation link with the {form.cleaned_data['role']} role.")
            return _page(request, project, link=_link(request, "join", secret), recipient="one person", life="7 days")
    except InputError as error:
        form.add_error(None, str(error))
    return _page(request, project, form)


@require_POST
@never_cache
def change(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    project, actor = access.led_project(request, slug), access.user_of(request)
    membership, action = get_object_or_404(project.memberships, pk=pk), request.POST.get("action", "")
    user = membership.user
    try:
        if action == "password":
            if not team.may_reset_password(actor, user):
                raise InputError("They also belong to a project that you do not lead. Ask the server's administrator.")
            activity.record(project, actor, f"Made a password link for {user.email}.")
            link = _link(request, "reset_password", accounts.reset_link(user))
            return _page(request, project, link=link, recipient=user.email, life="a day")
        if action == "remove":
            team.remove(membership, actor)
            messages.success(request, f"{user.email} has left the team. Their labels stay.")
        elif action in Role.values:
            team.set_role(membership, action, actor)
    except InputError as error:
        messages.error(request, str(error))
    return redirect("members", slug) if access.role_in(project, actor) == Role.LEAD else redirect("home")


@require_POST
@never_cache
def new_token(request: HttpRequest, slug: str) -> HttpResponse:
    project, user, form = access.led_project(request, slug), access.user_of(request), RoleForm(request.POST)
    role = form.cleaned_data["role"] if form.is_valid() else Role.ANNOTATOR
    return _page(request, project, secret=accounts.issue_token(project, user, role, user))


@require_POST
def withdraw(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    project = access.led_project(request, slug)
    get_object_or_404(project.invitations, pk=pk).delete()
    activity.record(project, access.user_of(request), "Withdrew an invitation link.")
    messages.success(request, "The invitation link no longer works.")
    return redirect("members", slug)


@require_POST
def revoke(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    project = access.led_project(request, slug)
    token = get_object_or_404(project.tokens, pk=pk)
    token.delete()
    activity.record(project, access.user_of(request), f"Revoked {token.user.email}'s token …{token.ending}.")
    messages.success(request, "The token no longer works.")
    return redirect("members", slug)


urlpatterns = [
    path("team/access", page, name="members"),
    path("team/members/<int:pk>", change, name="change_member"),
    path("team/invitations", invite, name="invite"),
    path("team/invitations/<int:pk>/withdraw", withdraw, name="withdraw_invitation"),
    path("team/tokens", new_token, name="new_token"),
    path("team/tokens/<int:pk>/revoke", revoke, name="revoke_token"),
]
