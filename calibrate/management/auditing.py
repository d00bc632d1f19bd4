"""What the audit commands share."""

from argparse import ArgumentParser
from collections.abc import Iterable

from annotations import projects
from annotations.errors import InputError
from annotations.models import Project
from calibrate.audits.comparison import Comparison
from calibrate.audits.findings import Finding, Measure
from calibrate.judging import runs, status
from calibrate.management import base
from calibrate.reports.figure import money
from calibrate.routing import refresh
from judges import tallies
from judges.models import Run

_COLUMNS = ("Value", "95% interval", "n", "")


class Command(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project")
        parser.add_argument("--judge", help="by default the active one")
        parser.add_argument("--criterion", default="", help="by default the first")
        parser.add_argument("--json", action="store_true")

    def project(self, slug: str) -> Project:
        found = projects.find(slug)
        refresh.catch_up(found)
        return found

    def measures(self, title: str, measures: Iterable[Measure]) -> None:
        self.table(("Figure", *_COLUMNS), [(m.title, *_cells(m)) for m in measures], title)

    def findings(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.say(f"{finding.title}: {finding.outcome.upper()}. {finding.summary}")
            if finding.outcome == "found":
                self.say(f"What to do: {finding.remedy}")
            self.say()
            for section in finding.sections:
                self.measures(section.title, section.rows)

    def tell(self, run: Run) -> None:
        self.progress(f"Judged {run.progress.get('judged', 0):,} of {run.progress.get('total', 0):,}")

    def perform(self, run: Run) -> float:
        """Carries the run out, and gives the most that it can have cost."""
        run = runs.perform(run, self.tell)
        if run.state != Run.State.DONE:
            advice = "Give a higher --max-cost" if run.state == Run.State.CAPPED else "Give the command again"
            raise InputError(" ".join(filter(None, (f"{status.of(run).title}.", run.error, f"{advice} to carry on."))))
        return tallies.spending(run.answers.all()).known_cost + run.at_risk

    def compared(self, result: Comparison | None, json: bool) -> None:
        assert result
        if json:
            self.json(result)
            return
        names = (result.judge, result.other, "Paired difference")
        for row in result.rows:
            figures = zip(names, row.figures, strict=True)
            self.table(("Judge", *_COLUMNS), [(name, *_cells(m)) for name, m in figures], row.title)
        costs = [(name, cost.text or "unknown") for name, cost in zip(names, result.costs, strict=False)]
        self.table(("Judge", result.costs[0].title), costs)
        self.say(
            f"{result.other}: {result.outcome}. Of the labelled items it fixes {result.fixed.count:,}, breaks "
            f"{result.broken.count:,} and fails to judge {result.lost:,}."
        )


def _cells(measure: Measure) -> tuple[str, ...]:
    return measure.text, measure.interval, f"{measure.n:,}", measure.reason or ""


def spent(dollars: float | None) -> str:
    return "The cost is unknown." if dollars is None else f"It cost {money(dollars)}."


def spelled(measure: Measure) -> str:
    return f"{measure.text} ({measure.interval})".strip() if measure.has_interval else "no estimate"
