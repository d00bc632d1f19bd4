from argparse import ArgumentParser
from typing import Any

from django.db import transaction

from annotations import accounts, projects
from annotations.models import Role
from calibrate.management import base


class Command(base.Command):
    help = "Print an API token for one project. Makes the user and the project if they are new."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("email", help="whose token it is")
        parser.add_argument("--project", required=True)
        parser.add_argument("--role", choices=Role.values, default=Role.ANNOTATOR.value, help="default: annotator")

    def handle(self, email: str, project: str, role: str, **_: Any) -> None:
        with transaction.atomic():
            user, (found, _created) = accounts.user_for(email), projects.find_or_create(project)
            accounts.join(found, user, role)
            secret = accounts.issue_token(found, user, role)
        self.stdout.write(secret)
