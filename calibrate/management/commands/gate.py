from argparse import ArgumentParser
from typing import Any

from annotations import projects
from annotations.errors import InputError, quoted
from calibrate.audits.gate import Check, gate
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
        scope = parser.add_mutually_exclusive_group()
        scope.add_argument("--batch", help="only this batch; by default the whole project")
        scope.add_argument(
            "--newest", action="store_true", help="the newest batch's estimate must clear the limits too"
        )
        parser.add_argument("--json", action="store_true")

    def handle(self, project: str, minimums: list[str], maximums: list[str], json: bool, **options: Any) -> None:
        found = projects.find(project)
        scope = {key: options[key] for key in ("judge", "criterion", "batch", "newest")}
        # A figure that is given twice must meet the stricter limit.
        least, most = dict(sorted(map(_limit, minimums))), dict(sorted(map(_limit, maximums))[::-1])
        result = gate(found, least, most, progress=self.progress, **scope)
        if json:
            self.json(result)
        else:
            self.say(*map(_sentence, result.checks))
        if not result.passed:
            raise base.Error("The judge did not pass the gate.")


def _sentence(check: Check) -> str:
    figure, where = check.figure, f" in {check.batch}" if check.batch else ""
    seen = f"is {figure.text} ({figure.interval}, n = {figure.n:,})" if figure.text else "has no estimate"
    return (
        f"{'PASS' if check.passed else 'FAIL'} {figure.judge} on {figure.criterion}{where}: {figure.name} {seen}, "
        f"against a {check.bound}imum of {check.limit:g}. {check.reason}"
    )


def _limit(text: str) -> tuple[str, float]:
    name, _, number = map(str.strip, text.partition("="))
    try:
        return name.lower(), float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
    except ValueError:
        raise InputError(f"{quoted(text)} is not a limit. Write it as kappa=0.6 or accuracy=80%.") from None
