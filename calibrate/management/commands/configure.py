from argparse import ArgumentParser
from typing import Any

from annotations import projects
from annotations.errors import InputError, quoted
from calibrate import configuration
from calibrate.management import base


class Command(base.Command):
    help = "Show or change a project's settings."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project")
        keys = ", ".join(configuration.PARSERS)
        parser.add_argument("pairs", nargs="*", metavar="KEY=VALUE", help=f"judge (repeat it for a panel), {keys}")

    def handle(self, project: str, pairs: list[str], **_: Any) -> None:
        found = projects.find(project)
        changes, judges = {}, []
        for pair in pairs:
            key, equals, value = pair.partition("=")
            if not equals or not value.strip():
                raise InputError(
                    f"{quoted(pair)} has no value. Write KEY=VALUE, or KEY=none to unset it. "
                    "In a shell, put quotes around a dollar sign: 'budget=$200'."
                )
            if key == "judge":
                judges.append(value)
            else:
                changes[key] = value
        if pairs:
            from calibrate.routing import refresh

            configuration.configure(found, changes, judges)
            refresh.route(found)
        for key, setting in configuration.current(found).items():
            for value in setting if isinstance(setting, list) else [setting]:
                unset = "default" if key == "audit_share" else "none"
                self.stdout.write(f"{key}={unset if value is None else value}")
