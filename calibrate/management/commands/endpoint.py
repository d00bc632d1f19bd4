from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from django.db import transaction

from annotations import projects
from annotations.errors import InputError
from calibrate.management import base
from judges import endpoints
from judges.models import Endpoint


class Command(base.Command):
    help = "List, add or change the model endpoints that leads can choose from."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", nargs="?", help="leave it out to list them")
        parser.add_argument("--provider", help=", ".join(Endpoint.Provider.values))
        parser.add_argument("--base-url", help="for a compatible server, such as http://localhost:8000/v1, or Azure")
        parser.add_argument("--api-key-env", metavar="VARIABLE", help="the environment variable that holds the key")
        parser.add_argument("--region", help="for Bedrock and Vertex")
        parser.add_argument("--cloud-project", help="for Vertex")
        parser.add_argument("--api-version", help="for Azure")
        parser.add_argument("--concurrency", type=int, help="the most calls that a run has in flight (default: 8)")
        parser.add_argument("--timeout", type=float, help="seconds to wait for one answer (default: 120)")
        parser.add_argument("--project", action="append", default=[], help="let this project use it; can be repeated")
        parser.add_argument("--revoke", action="append", default=[], metavar="PROJECT", help="undo --project")
        parser.add_argument("--all-projects", action=BooleanOptionalAction, help="let every project use it")
        parser.add_argument("--remove", action="store_true", help="delete it")

    def handle(self, name: str | None, project: list[str], revoke: list[str], remove: bool, **given: Any) -> None:
        settings = {key: given[key] for key in (*endpoints.SETTINGS, "all_projects") if given[key] is not None}
        changing = settings or project or revoke
        if (changing or remove) and not name:
            raise InputError("Name the endpoint, as in: calibrate endpoint openai --provider openai --project PROJECT")
        if name and remove:
            endpoints.remove(name)
        elif name and changing:
            with transaction.atomic():
                endpoint = endpoints.define(name, [projects.find(slug) for slug in project], **settings)
                endpoint.projects.remove(*(projects.find(slug) for slug in revoke))
        rows = [
            (
                endpoint.name,
                endpoint.provider,
                endpoint.base_url or endpoint.region,
                endpoint.key_variable or ("no key" if endpoint.base_url else "cloud credentials"),
                str(endpoint.concurrency),
                "all" if endpoint.all_projects else ", ".join(p.slug for p in endpoint.projects.all()) or "none",
            )
            for endpoint in Endpoint.objects.prefetch_related("projects")
        ]
        if rows:
            self.table(("Endpoint", "Provider", "Address", "Key from", "In flight", "Projects"), rows)
        else:
            self.stdout.write("No endpoints. Add one: calibrate endpoint NAME --provider openai --project PROJECT")
