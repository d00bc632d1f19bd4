from argparse import ArgumentParser
from itertools import groupby
from operator import itemgetter
from typing import Any

from annotations import projects
from calibrate.management import base
from calibrate.reports.figure import Figure
from calibrate.reports.project import report
from calibrate.routing import refresh

_HEADINGS = ("Value", "95% interval", "n", "")


class Command(base.Command):
    help = "Print how well each judge agrees with people, and what that has cost."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project")
        parser.add_argument("--judge", action="append", default=[], help="only this judge; can be repeated")
        parser.add_argument("--batch", help="only this batch")
        parser.add_argument("--json", action="store_true", help="one flat row a figure")

    def handle(self, project: str, judge: list[str], batch: str | None, json: bool, **_: Any) -> None:
        found = projects.find(project)
        refresh.settle(found, self.progress)
        result = report(found, batch, judge, self.progress)
        if json:
            self.json(result)
            return
        overall = [figure for figure in result.figures if not figure.category]
        for (criterion, who), group in groupby(overall, lambda f: (f.criterion, f.criterion and f.judge)):
            figures, title = list(group), f"{who or 'People'} on {criterion}" if criterion else "Cost"
            rows = [(f.name, "" if criterion else f.judge or "", *_cells(f)) for f in figures if not f.model]
            self.table(("Figure", "Judge", *_HEADINGS), rows, title)
            models = [(f.model, f.name, *_cells(f)) for f in figures if f.model]
            if models:
                self.table(("Model", "Figure", *_HEADINGS), sorted(models, key=itemgetter(0)), f"{title}, by model")
        more = " --json also has them by category." * (len(overall) < len(result.figures))
        self.note(f"docs/statistics.md says what each figure means.{more}")


def _cells(figure: Figure) -> tuple[str, ...]:
    return figure.text, figure.interval, f"{figure.n:,}", figure.reason or ""
