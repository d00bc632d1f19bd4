from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from calibrate.backups import restoring
from calibrate.management import base


class Command(base.Command):
    help = "Load a backup into an empty data folder or database."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="one that `calibrate backup` wrote")

    def prepare(self) -> None:
        """The backup says which tables to make."""

    def handle(self, file: Path, **_: Any) -> None:
        with base.migration_lock():
            manifest = restoring.restore(file, self.progress)
        self.say(f"Restored {manifest.contents}, as of {manifest.created:%Y-%m-%d %H:%M} UTC.")
