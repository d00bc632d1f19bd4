from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.urls import reverse

from annotations import accounts, activity
from annotations.errors import InputError, quoted
from annotations.models import User
from calibrate.management import base


class Command(base.Command):
    help = "Print a one-time link with which someone sets a new password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("email", help="the account's address")

    def handle(self, email: str, **_: Any) -> None:
        user = User.objects.filter(email=email.strip().lower()).first()
        if user is None:
            raise InputError(f"No account has the address {quoted(email)}. A lead can invite them to a project.")
        activity.record(None, None, f"Made a password link for {user.email}.")
        address = reverse("reset_password", args=[accounts.reset_link(user)])
        self.stdout.write((settings.PUBLIC_URL or "http://127.0.0.1:8000") + address)
