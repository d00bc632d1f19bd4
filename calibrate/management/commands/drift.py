from argparse import ArgumentParser
from typing import Any

from calibrate.audits import drift, splice, subjects
from calibrate.management import auditing
from calibrate.management.auditing import spelled


class Command(auditing.Command):
    help = "Print a judge's figures by batch and version, or splice its scale to an older one's."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--reference", metavar="BATCH", help="pin this reference batch first")
        parser.add_argument("--splice", dest="old", metavar="JUDGE", help="put the scores on this judge's scale")

    def handle(self, project: str, criterion: str, reference: str | None, old: str | None, **options: Any) -> None:
        found = self.project(project)
        judge = subjects.judge(found, options["judge"]).name
        if reference is not None:
            splice.pin(found, reference)
        result = splice.splice(found, old, judge, criterion) if old else drift.drift(found, judge, criterion)
        if options["json"]:
            self.json(result)
        elif isinstance(result, splice.Splice):
            self.measures(f"{judge} against {old}", [result.shift, result.slope, result.intercept])
            rows = [
                (p.batch, p.judge, spelled(p.raw), p.spliced.reason or spelled(p.spliced), f"{p.raw.n:,}")
                for p in result.points
            ]
            self.table(("Batch", "Judge", "As judged", f"On the scale of {old}", "n"), rows, result.title)
        else:
            for period in result.periods:
                self.measures(f"{period.judge} on {period.batch}", period.measures)
                for change in period.changes:
                    self.say(f"DRIFT in {period.batch}, since {period.since}: {change.text}")
            if not result.latest:
                self.say("Drift shows once this judge has judged a second batch.")
            elif not result.latest.compared:
                self.say(f"Too little data to compare {result.latest.batch} with {result.latest.since}.")
            elif not result.latest.changes:
                self.say(f"No change beyond noise in {result.latest.batch}.")
