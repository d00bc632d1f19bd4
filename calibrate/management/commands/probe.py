from argparse import ArgumentParser
from typing import Any

from calibrate.audits import probes, subjects
from calibrate.management import auditing
from judges import versions


class Command(auditing.Command):
    help = "Test a judge on doctored copies of a sample of items."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--kind",
            action="append",
            default=[],
            choices=probes.KINDS,
            metavar="KIND",
            help="%(choices)s; by default the first three",
        )
        parser.add_argument("--sample", type=int, default=probes.SAMPLE, metavar="N", help="default: %(default)s")
        parser.add_argument("--paraphraser", metavar="JUDGE", help="whose model rewords; by default the judge's own")
        parser.add_argument("--max-cost", type=float, metavar="USD")

    def handle(self, project: str, kind: list[str], sample: int, paraphraser: str | None, **options: Any) -> None:
        found = self.project(project)
        version = versions.named(found, subjects.judge(found, options["judge"]).name)
        writer = versions.named(found, paraphraser) if paraphraser else None
        criterion = subjects.criterion(found, options["criterion"])
        result = probes.run(version, criterion, kind, sample, options["max_cost"], writer, self.progress)
        if options["json"]:
            self.json(result)
        else:
            self.findings(result.findings)
            self.say(*result.skipped, auditing.spent(result.cost_usd))
