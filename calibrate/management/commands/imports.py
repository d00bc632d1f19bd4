from argparse import ArgumentParser
from typing import Any

from annotations import projects
from calibrate.files import history
from calibrate.management import base


class Command(base.Command):
    help = "List a project's imports, or undo one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project")
        parser.add_argument("--undo", type=int, metavar="NUMBER", help="remove what this import added")

    def handle(self, project: str, undo: int | None, **_: Any) -> None:
        found = projects.find(project)
        if undo is not None:
            self.stdout.write(history.undo(found, undo))
        elif past := history.recent(found):
            rows = [(str(r.id), f"{when:%Y-%m-%d %H:%M}", r.batch, r.added()) for when, r in past]
            self.table(["Import", "When (UTC)", "Batch", "Added"], rows)
        else:
            self.stdout.write("Nothing has been imported yet.")
