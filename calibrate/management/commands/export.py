import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotations import projects
from annotations.errors import InputError
from calibrate.files import exports, saving
from calibrate.gold import Gold
from calibrate.goldsets import exporting
from calibrate.management import base, gold_filters


class Command(base.Command):
    help = "Write the gold labels, a frozen gold set, or every item's final verdict."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project")
        parser.add_argument("--format", help=f"{', '.join(exports.FORMATS)} (default: the file's ending, or jsonl)")
        parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: standard output")
        parser.add_argument("--set", default="", metavar="NAME", help="a frozen set (default: today's labels)")
        parser.add_argument("--final", action="store_true", help="every item's final verdict and its source")
        parser.add_argument("--names", action="store_true", help="annotators' names in place of pseudonyms")
        gold_filters.add(parser)

    def handle(self, project: str, format: str | None, output: Path | None, **options: Any) -> None:
        format = (format or exports.named_by(output.name if output else "")).lower()
        if output is None and format in ("xlsx", "parquet") and sys.stdout.isatty():
            raise InputError(f"A terminal cannot show this format. Name a file, as in -o gold.{format}")
        found = projects.find(project)
        if options["final"]:
            from calibrate.routing import refresh  # NumPy stays out of start-up.

            refresh.settle(found)
        what = {"gold_set": options["set"], "final": options["final"], "named": options["names"]}
        export = exporting.export(found, None, format, gold_filters.read(options), **what)
        if output is None:
            sys.stdout.buffer.writelines(export.pieces)
            sys.stdout.buffer.flush()
        else:
            with saving.replacing(output) as file:
                for piece in export.pieces:
                    file.write(piece)
                    if file.seekable():
                        self.progress(f"Wrote {file.tell() / 1e6:,.0f} MB")
        table = export.table
        count = f"{table.size - table.unfit.total():,}" if isinstance(table, Gold) else "the"
        left_out = f" Left out: {export.left_out}." if export.left_out else ""
        self.note(f"Exported {count} {table.noun}.{left_out}")
