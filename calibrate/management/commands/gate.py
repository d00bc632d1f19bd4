from argparse import ArgumentParser
from typing import Any

import msgspec
from django.core.management import CommandError

from annotations import projects
from annotations.errors import InputError, quoted
from calibrate.audits.gate import gate
from calibrate.management import base


class Command(base.Command):
    help = "Fail, for a CI job, unless a judge's whole interval clears each limit."

    def add_arguments(self, parser: ArgumentParser) -> None:
        limits: dict[str, Any] = {"action": "extend", "nargs": "+", "default": [], "metavar": "FIGURE=LIMIT"}
        parser.add_argument("project")
        parser.add_argument("--min", dest="minimums", help="such as kappa=0.6; can be repeated", **limits)
        parser.add_argument("--max", dest="maximums", help="such as conflict_rate=0.2", **limits)
        parser.add_argument("--judge", help="by default the active one")
        parser.add_argument("--criterion", help="by default all that the judge rates")
        parser.add_argument("--batch", help="only this batch")
        parser.add_argument("--json", action="store_true")

    def handle(self, project: str, minimums: list[str], maximums: list[str], json: bool, **options: Any) -> None:
        found = projects.find(project)
        scope = {key: options[key] for key in ("judge", "criterion", "batch")}
        # A figure that is given twice must meet the stricter limit.
        least, most = dict(sorted(map(_limit, minimums))), dict(sorted(map(_limit, maximums))[::-1])
        result = gate(found, least, most, progress=self.progress, **scope)
        if json:
            self.stdout.write(msgspec.json.encode(result).decode())
        for check in [] if json else result.checks:
            figure = check.figure
            seen = f"is {figure.text} ({figure.interval}, n = {figure.n:,})" if figure.text else "has no estimate"
            self.stdout.write(
                f"{'PASS' if check.passed else 'FAIL'} {figure.judge} on {figure.criterion}: {figure.name} {seen}, "
                f"against a {check.bound}imum of {check.limit:g}. {check.reason}"
            )
        if not result.passed:
            raise CommandError("The judge did not pass the gate.")


def _limit(text: str) -> tuple[str, float]:
    name, _, number = map(str.strip, text.partition("="))
    try:
        return name.lower(), float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
    except ValueError:
        raise InputError(f"{quoted(text)} is not a limit. Write it as kappa=0.6 or accuracy=80%.") from None
