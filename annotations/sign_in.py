"""Accounts come from invitations only, whether people sign in with a password or through OpenID Connect."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from annotations import accounts
from annotations.models import User

INVITATION = "invitation"
"""The session key under which an opened invitation waits for a sign-in through the provider."""


class Adapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def send_mail(self, *args: Any, **kwargs: Any) -> None:
        """The server sends no mail."""

    def add_message(self, request: HttpRequest, level: int, message_template: str = "", *args: Any, **kw: Any) -> None:
        if "logged_" not in message_template and "connected" not in message_template:
            super().add_message(request, level, message_template, *args, **kw)

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("home")


def _refusal(request: HttpRequest, advice: str) -> ImmediateHttpResponse:
    page: HttpResponse = render(
        request, "problem.html", {"title": "You were not signed in", "advice": advice}, status=403
    )
    return ImmediateHttpResponse(page)


class ProviderAdapter(DefaultSocialAccountAdapter):
    """An address that the provider has verified opens its account. Anyone else needs an invitation."""

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        if sociallogin.is_existing:
            return
        if not accounts.find_invitation(request.session.get(INVITATION, ""), joining=True):
            raise _refusal(request, "No account here is yours. Ask a project's lead for an invitation link.")
        email = (sociallogin.user.email or "").lower()
        if not email or User.objects.filter(email=email).exists():
            raise _refusal(request, "The provider gave no verified address for you. Sign in with a password instead.")

    def is_open_for_signup(self, request: HttpRequest, sociallogin: Any) -> bool:
        return True

    def on_authentication_error(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        raise _refusal(request, "The sign-in was cancelled, or the provider refused it. Try again.")
