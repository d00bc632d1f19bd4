from argparse import ArgumentParser
from typing import Any

from annotations import projects
from annotations.errors import InputError, quoted
from calibrate.audits import subjects, trials
from calibrate.judging import runs
from calibrate.management import auditing
from calibrate.routing import refresh


class Command(auditing.Command):
    help = "Score a tried version on the test split, run it on the rest, and make it the active judge."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project")
        parser.add_argument("candidate", help="a version that `calibrate improve` has tried")
        parser.add_argument("--criterion", default="", help="the one to print; all are checked")
        parser.add_argument("--batch", help="run it on this batch alone")
        parser.add_argument("--force", action="store_true", help="even if the test split does not support it")
        parser.add_argument("--max-cost", type=float, metavar="USD")
        parser.add_argument("--json", action="store_true")

    def handle(self, project: str, candidate: str, force: bool, max_cost: float | None, **options: Any) -> None:
        found = self.project(project)
        batch, criterion = projects.find_batch(found, options["batch"]), subjects.criterion(found, options["criterion"])
        trial = trials.of(found).filter(candidate=subjects.judge(found, candidate)).first()
        if trial is None:
            raise InputError(f"{quoted(candidate)} has not been tried. Use `calibrate improve --candidate` first.")
        spent = self.perform(trials.score(trial, runs.create, max_cost))
        self.compared(trials.result(trial, criterion, "test"), options["json"])
        self.note(f"This is use {trial.test_use} of the test split.")
        run = trials.approve(trial, force, batch, None if max_cost is None else max(max_cost - spent, 0))
        trials.promote(trial, run, self.tell)
        refresh.route(found)
        self.note(f"{trial.candidate} is now the active judge.")
