from argparse import ArgumentParser
from itertools import groupby
from typing import Any

from annotations import projects
from calibrate.management import base
from calibrate.reports.project import report
from calibrate.routing import refresh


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
        result = report(found, batch, judge)
        if json:
            self.json(result)
            return
        for (criterion, who), figures in groupby(result.figures, lambda f: (f.criterion, f.criterion and f.judge)):
            rows = [
                (
                    ": ".join(filter(None, (f.name, None if criterion else f.judge, f.model, f.category))),
                    f.text,
                    f.interval,
                    f"{f.n:,}",
                    f.reason or "",
                )
                for f in figures
            ]
            title = f"{who or 'People'} on {criterion}" if criterion else "Cost"
            self.table(("Figure", "Value", "95% interval", "n", ""), rows, title)
        self.note("docs/statistics.md says what each figure means.")
