import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotations import projects
from annotations.errors import InputError
from calibrate.files import exports
from calibrate.gold import Gold
from calibrate.management import base


class Command(base.Command):
    help = "Write the gold labels: the human label of each item on which people agree."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project")
        parser.add_argument("--format", help=f"{', '.join(exports.FORMATS)} (default: the file's ending, or jsonl)")
        parser.add_argument("--batch", help="only this batch")
        parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: standard output")

    def handle(self, project: str, format: str | None, batch: str | None, output: Path | None, **_: Any) -> None:
        found = projects.find(project)
        ending = output.suffix[1:].lower() if output else ""
        chosen = exports.find(format or (ending if ending in exports.FORMATS else "jsonl"))
        gold = Gold(found, projects.find_batch(found, batch))
        if output is None:
            sys.stdout.buffer.writelines(chosen.write(gold))
            sys.stdout.buffer.flush()
        else:
            try:
                with output.open("wb") as file:
                    file.writelines(chosen.write(gold))
            except OSError as error:
                raise InputError(f"{output} cannot be written: {error.strerror}.") from None
        left_out = f" Left out {gold.disputed:,} on which people are split." if gold.disputed else ""
        self.stderr.write(f"Exported {gold.size:,} gold labels.{left_out}", style_func=str)
