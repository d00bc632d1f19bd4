from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from calibrate.backups import saving
from calibrate.management import base


class Command(base.Command):
    help = "Save everything stored to one private file. The server can stay up."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="such as calibrate-backup.zip")

    def handle(self, file: Path, **_: Any) -> None:
        self.say(f"Backed up {saving.back_up(file, self.progress).contents} to {file}.")
