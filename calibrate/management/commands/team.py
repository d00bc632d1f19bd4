from argparse import ArgumentParser
from typing import Any

from annotations import projects
from calibrate.management import base
from calibrate.reports.figure import Figure
from calibrate.reports.team import team

_COLUMNS = {
    "pace": "Seconds an item",
    "agreement": "Agrees with others",
    "first_side": "Picks the first side",
    "checks": "Right on checks",
}


def _cell(figure: Figure) -> str:
    interval = f"{figure.interval}, " if figure.interval else ""
    return f"{figure.text} ({interval}n = {figure.n:,})" if figure.text else figure.reason or ""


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
            return self.json(result)
        if not (people := [person for person in result.people if person.items]):
            return self.say("Nobody has labelled yet.")
        self.say(f"Agreement with each other, as alpha: {_cell(result.alpha)}", "")
        shown = {key: title for key, title in _COLUMNS.items() if any(getattr(p, key).text for p in people)}
        rows = [(p.name, f"{p.items:,}", *(_cell(getattr(p, key)) for key in shown)) for p in people]
        self.table(("Person", "Items", *shown.values()), rows)
        if result.pairs:
            self.table(("People", "Kappa"), [(f"{p.first} and {p.second}", _cell(p.kappa)) for p in result.pairs])
        for person in people:
            for remark in person.flags + ["Their labels are set aside."] * person.set_aside:
                self.say(f"{person.name}: {remark}")
