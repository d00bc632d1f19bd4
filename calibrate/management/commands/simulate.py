from argparse import ArgumentParser
from typing import Any

from annotations import projects
from calibrate.management import base
from calibrate.routing.choices import STRATEGIES

_MEANINGS = {
    "hybrid_accuracy": "The true accuracy of the final verdicts",
    "judge_accuracy": "The same with no labels",
    "predictions": "Unlabelled verdicts that the learner corrected",
    "accuracy_width": "The width of the interval for the judge's accuracy",
    "labels": "Labels revealed",
}


class Command(base.Command):
    help = "Replay the queue on the labelled items as if they were unlabelled."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project")
        parser.add_argument("--judge", action="append", default=[], dest="judges", help="repeat it for a panel")
        parser.add_argument("--criterion", help="default: the first")
        parser.add_argument("--batch", help="only this batch")
        parser.add_argument("--strategy", help=f"{', '.join(STRATEGIES)}; default: the project's")
        parser.add_argument("--budget", default="0.2", help="a share (0.2), a number of labels (160) or money ($200)")
        parser.add_argument("--audit-share", help="from 0 to 1; default: the project's")
        parser.add_argument("--runs", type=int, default=10, help="how many times to replay; default: %(default)s")
        parser.add_argument("--json", action="store_true", help="one flat row a figure")

    def handle(self, project: str, json: bool, **options: Any) -> None:
        from calibrate.reports.simulation import simulate
        from calibrate.routing import refresh

        refresh.catch_up(found := projects.find(project))
        asked = ("judges", "criterion", "batch", "strategy", "budget", "audit_share", "runs")
        result = simulate(found, progress=self.progress, **{name: options[name] for name in asked})
        if json:
            self.json(result)
            return
        first = result.figures[0]
        rows = [
            (f.name, f.text, f.interval if f.low != f.high else "", f.reason or _MEANINGS[f.name])
            for f in result.figures
        ]
        title = f"{first.judge} on {first.criterion}, replayed on {first.n:,} labelled items"
        self.table(("Figure", "Mean", "95% of runs", ""), rows, title)
        batch = projects.find_batch(found, options["batch"])
        if first.n < (items := sum(one.size for one in ([batch] if batch else found.batches.all()))):
            self.say(f"If those were routed or hand-picked, they are harder than the rest of the {items:,} items.")
