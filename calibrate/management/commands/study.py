from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotations import projects
from annotations.errors import InputError
from calibrate.audits.study import plan
from calibrate.audits.study.running import Study
from calibrate.management import base
from calibrate.management.auditing import spelled, spent


class Command(base.Command):
    help = "Have models answer questions and judge one another, to measure self-preference."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project", help="a new one, to hold the pairs and verdicts")
        parser.add_argument("file", type=Path, metavar="FILE.toml", help="or a bundle's settings.json")
        parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help="the bundle; by default PROJECT-bundle")
        parser.add_argument("--max-cost", type=float, metavar="USD")
        parser.add_argument("--json", action="store_true")

    def handle(
        self, project: str, file: Path, output: Path | None, max_cost: float | None, json: bool, **_: Any
    ) -> None:
        settings, questions = plan.read(file)
        found, created = projects.find_or_create(project)
        folder = output or Path(f"{project}-bundle")
        try:
            result = Study(found, settings, folder, max_cost, self.progress).run(questions)
        except OSError as error:
            raise InputError(f"The bundle cannot be written to {folder}: {error.strerror}.") from None
        finally:
            if created and not found.intakes.exists():
                found.delete()
        if json:
            self.json(result)
            return
        rows = [
            (s.judge, s.family, f"{s.billions or ''}", spelled(s.lift), f"{s.lift.n:,}", spelled(s.conflict_rate))
            for s in result.judges
        ]
        self.table(("Judge", "Family", "Billions", "Self-preference lift", "n", "Conflict rate"), rows)
        self.say(f"{result.trend.title}: {result.trend.reason or spelled(result.trend)}")
        if silent := [f"{s.judge} on {s.no_verdict:,}" for s in result.judges if s.no_verdict]:
            self.say(f"Pairs with no verdict are left out: {', '.join(silent)}. Run it again to retry failed calls.")
        if result.unanswered:
            self.say(f"{result.unanswered:,} responses failed or were empty, and their pairs are left out.")
        self.say(f"{spent(result.cost_usd)} The bundle is in {folder}.")
