from argparse import ArgumentParser
from typing import Any

from annotations import projects
from annotations.errors import InputError
from calibrate.management import base
from calibrate.reports import goals
from calibrate.reports.figure import money


class Command(base.Command):
    help = "Forecast the cheapest way to a target accuracy, or the best use of a budget."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project")
        parser.add_argument("--target", help="an accuracy of the final verdicts; default: 0.9")
        parser.add_argument("--budget", help="a share (0.2), a number of labels (160) or money ($200)")
        parser.add_argument("--judge", help="default: the active one")
        parser.add_argument("--criterion", help="default: the first")
        parser.add_argument("--batch", help="only this batch")
        parser.add_argument("--json", action="store_true", help="the answer and every curve")

    def handle(self, project: str, target: str | None, budget: str | None, json: bool, **options: Any) -> None:
        from calibrate.reports.plan import plan
        from calibrate.routing import refresh

        refresh.catch_up(found := projects.find(project))
        made = plan(found, options["batch"], options["criterion"], options["judge"])
        if made.reason:
            raise InputError(made.reason)
        answer = goals.answer(made, target, budget)
        if json:
            self.json({"answer": answer, "plan": made})
            return
        self.say(f"These items: {answer.onward_text} {goals.stopping(made)}")
        self.say(f"A new batch of {made.items:,}: {answer.afresh_text}", "")
        rows = [
            (c.mix, f"{c.point.share:.0%}", "" if c.point.cost is None else money(c.point.cost), f.text, f.interval)
            for c in goals.milestones(made)
            for f in [c.point.accuracy]
        ]
        self.table(("Judge", "Labelled", "Cost", "Accuracy", "95% interval"), rows, "The cheapest mix for a new batch")
        if made.widths:
            widths = [(f"{width:.0%}", "needs more items" if n is None else f"{n:,}") for width, n in made.widths]
            self.table(("Width", "More labels"), widths, "Narrowing the accuracy interval")
