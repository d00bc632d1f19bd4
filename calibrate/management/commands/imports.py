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
        parser.add_argument("--discard", action="store_true", help="also paid verdicts and notes on its items")

    def handle(self, project: str, undo: int | None, discard: bool, **_: Any) -> None:
        found = projects.find(project)
        if undo is not None:
            self.say(history.undo(found, undo, progress=self.progress, discard=discard))
        elif past := history.recent(found):
            rows = [(str(r.id), f"{when:%Y-%m-%d %H:%M}", r.batch, r.added()) for when, r in past]
            self.table(["Import", "When (UTC)", "Batch", "Added"], rows)
        else:
            self.say("Nothing has been imported yet.")
