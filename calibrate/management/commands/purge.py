from argparse import ArgumentParser
from typing import Any

from annotations import projects
from calibrate import purge
from calibrate.management import base


class Command(base.Command):
    help = "Erase items' texts everywhere, for good. Their labels and verdicts stay."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project")
        which = parser.add_mutually_exclusive_group(required=True)
        which.add_argument("--id", nargs="+", action="extend", dest="ids", metavar="ID", help="the items' ids")
        which.add_argument("--older-than", type=float, metavar="DAYS", help="imported more than this long ago")
        where = parser.add_mutually_exclusive_group()
        where.add_argument("--batch", default="", help="only in this batch")
        where.add_argument("--all-batches", action="store_true", help="take an id from every batch that has it")
        parser.add_argument("--now", action="store_true", help="rewrite the database at once, though labelling waits")
        parser.add_argument("--dry-run", action="store_true", help="only say what would be erased")

    def handle(self, project: str, ids: list[str] | None, dry_run: bool, **options: Any) -> None:
        found = projects.find(project)
        choice = purge.Choice(
            ids or (), options["older_than"], options["batch"], options["all_batches"], options["now"]
        )
        if dry_run:
            would = purge.preview(found, choice)
            withdrawn = ", ".join(would.withdrawn) or "none"
            self.say(f"Items to erase: {would.items:,}. Gold sets to withdraw: {withdrawn}.")
            for what, names in (("Quotations to erase", would.quoted_in), ("Reasoning to erase", would.taught)):
                if names:
                    self.say(f"{what}: {', '.join(names)}.")
        else:
            self.say(*purge.purge(found, choice, None, self.progress).sentences)
