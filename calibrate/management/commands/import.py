from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from calibrate.files import importer, sources
from calibrate.files.outcome import Options
from calibrate.management import base


class Command(base.Command):
    help = "Import items, verdicts and labels. All or nothing; makes the project if it is new."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project")
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="files or folders, in any order")
        parser.add_argument("--batch", default="", help="a name for this set of items, such as this week's run")
        parser.add_argument("--scale", default="", help="the ends of a scale (1-5), or categories (good,fair,poor)")
        parser.add_argument("--labels-random", action="store_true", help="the labelled items were chosen at random")

    def handle(self, project: str, paths: list[Path], batch: str, scale: str, labels_random: bool, **_: Any) -> None:
        records = sources.read(sources.from_paths(paths))
        report = importer.import_into(project, records, Options(batch, scale, labels_random), self.progress)
        self.stdout.write("\n".join(report.sentences()))
