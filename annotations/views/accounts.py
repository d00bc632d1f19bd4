"""A user's projects, and accepting an invitation."""

from typing import Any

from allauth.account import forms as allauth_forms
from allauth.account import views as allauth
from django import forms
from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.password_validation import validate_password
from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods

from annotations import access, accounts
from annotations.errors import InputError
from annotations.models import Role
from annotations.sign_in import INVITATION

_PASSWORD_RULE = "At least 8 characters, and not a common one."


@require_GET
def home(request: HttpRequest) -> HttpResponse:
    user = access.user_of(request)
    projects = access.projects_of(user).annotate(items=Sum("batches__size"))
    rows = [(project, access.role_in(project, user) == Role.LEAD) for project in projects]
    return render(request, "home.html", {"projects": rows, "may_create": access.may_create_projects(user)})


class PasswordForm(forms.Form):
    password = forms.CharField(
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        validators=[validate_password],
        strip=False,
        max_length=1000,
        help_text=_PASSWORD_RULE,
    )


class SignUpForm(PasswordForm):
    email = forms.EmailField(widget=forms.EmailInput({"autocomplete": "username", "autofocus": True}))
    field_order = ["email", "password"]


class ChangeForm(allauth_forms.ChangePasswordForm):
    """allauth's form, in the words of the others."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            field.label, field.widget.attrs["placeholder"] = field.label.capitalize(), ""
        self.fields["password1"].help_text = _PASSWORD_RULE


change_password = allauth.PasswordChangeView.as_view(form_class=ChangeForm)


def _spent_link(request: HttpRequest) -> HttpResponse:
    advice = "It has been used or withdrawn, or it has expired. Sign in, or ask for a new link."
    return render(request, "problem.html", {"title": "This link no longer works", "advice": advice}, status=404)


@login_not_required
@never_cache
@require_http_methods(["GET", "POST"])
def join(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = accounts.find_invitation(secret, joining=True)
    if invitation is None:
        return _spent_link(request)
    if settings.OIDC_URL:
        request.session[INVITATION] = secret
    form = SignUpForm(request.POST if request.method == "POST" else None)
    try:
        if form.is_bound and request.user.is_authenticated:
            accounts.accept(invitation, access.user_of(request))
        elif form.is_valid():
            login(request, accounts.sign_up(invitation, **form.cleaned_data))
    except InputError as error:
        form.add_error(None, str(error))
    else:
        if form.is_bound and request.user.is_authenticated:
            labels = invitation.role == Role.ANNOTATOR
            return redirect("label", invitation.project.slug) if invitation.project and labels else redirect("home")
    return render(request, "account/join.html", {"form": form, "invitation": invitation})


@login_not_required
@never_cache
@require_http_methods(["GET", "POST"])
def reset_password(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = accounts.find_invitation(secret, joining=False)
    if invitation is None:
        return _spent_link(request)
    form = PasswordForm(request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "account/reset.html", {"form": form, "invitation": invitation})
    try:
        login(request, accounts.reset_password(invitation, form.cleaned_data["password"]))
    except InputError:
        return _spent_link(request)
    return redirect("home")
