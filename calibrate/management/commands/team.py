from argparse import ArgumentParser
from typing import Any

import msgspec

from annotations import projects
from calibrate.management import base
from calibrate.reports.figure import Figure
from calibrate.reports.team import team


def _cell(figure: Figure) -> str:
    return f"{figure.text} ({figure.interval}), n={figure.n:,}" if figure.text else figure.reason or ""


class Command(base.Command):
    help = "Print each annotator's pace and quality, and how well they agree."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project")
        parser.add_argument("--criterion", help="default: the first")
        parser.add_argument("--json", action="store_true")

    def handle(self, project: str, criterion: str | None, json: bool, **_: Any) -> None:
        found = projects.find(project)
        result = team(found, projects.find_criterion(found, criterion).pk)
        if json:
            self.stdout.write(msgspec.json.encode(result).decode())
            return
        rows = [
            (p.name, f"{p.items:,}", *map(_cell, (p.pace, p.agreement, p.first_side, p.checks)), " ".join(p.flags))
            for p in result.people
        ]
        self.table(("Person", "Items", "Seconds an item", "Agrees with others", "Picks first", "Checks", ""), rows)
        self.table(("Pair", "Kappa"), [(f"{p.first} and {p.second}", _cell(p.kappa)) for p in result.pairs])
        self.stdout.write(f"Alpha for the team: {_cell(result.alpha)}")
