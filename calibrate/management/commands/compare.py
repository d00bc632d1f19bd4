from argparse import ArgumentParser
from typing import Any

from calibrate.audits import comparison, subjects
from calibrate.management import auditing


class Command(auditing.Command):
    help = "Print the paired difference between two judges' agreement with people."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--with", dest="other", required=True, help="the rival; it need only have judged the labelled items"
        )
        parser.add_argument("--batch", default="", help="only this batch")

    def handle(self, project: str, other: str, criterion: str, batch: str, **options: Any) -> None:
        found = self.project(project)
        result = comparison.compare(found, subjects.judge(found, options["judge"]).name, other, criterion, batch)
        self.compared(result, options["json"])
