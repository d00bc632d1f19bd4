import os
import sys
from argparse import ArgumentParser
from dataclasses import fields
from pathlib import Path
from typing import Any

from calibrate.files import importer, preview, sources
from calibrate.files.mapping import Entry
from calibrate.files.outcome import Options
from calibrate.management import base


class Command(base.Command):
    help = (
        "Import items, verdicts and labels from any table, or from the files of Inspect, promptfoo, Langfuse, "
        "FastChat, MT-Bench, Arena-Hard, AlpacaEval or Label Studio. All or nothing; makes the project if it is new."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project")
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="files or folders, in any order")
        parser.add_argument("--batch", default="", help="a name for this set of items, such as week-12")
        parser.add_argument(
            "--map",
            action="append",
            default=[],
            metavar="FIELD=COLUMN",
            help="such as prompt=question, verdict:JUDGE=COLUMN, label:NAME=COLUMN, or a=1 for a value; remembered",
        )
        parser.add_argument("--scale", default="", help="the ends of a scale (1-5), or categories (good,fair,poor)")
        parser.add_argument("--labels-random", action="store_true", help="the labelled items were chosen at random")
        parser.add_argument("--pairs", action="store_true", help="pair the models' responses to each prompt")
        parser.add_argument("--sheet", default="", help="read only this sheet of a workbook")
        parser.add_argument("--encoding", default="", help="of text that is not Unicode, such as cp1252")
        parser.add_argument("--preview", action="store_true", help="show how the files would be read; store nothing")

    def run_from_argv(self, argv: list[str]) -> None:
        """Polars prints a panic of its own on some damaged files. Only Python may write to standard error."""
        sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
        self.stderr = base._Output(sys.stderr, self._clear)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        super().run_from_argv(argv)

    def handle(self, project: str, paths: list[Path], **given: Any) -> None:
        options = Options(**{field.name: given[field.name] for field in fields(Options)})
        files, saved = sources.from_paths(paths), sources.remembered(project)
        if given["preview"]:
            for found in preview.of(files, options, saved):
                self._show(found)
            return
        report = importer.import_into(project, sources.read(files, options, saved), options, self.progress)
        self.say(*report.sentences())

    def _show(self, found: preview.Preview) -> None:
        self.say(f"{found.file}: {found.tool}" if found.tool else found.file)
        if found.columns:
            roles = (str(Entry(c.field, "", c.name, c.criterion))[:-1] for c in found.columns)
            rows = [(c.title, role, " | ".join(c.examples)[:90]) for c, role in zip(found.columns, roles, strict=True)]
            self.table(["Column", "Read as", "Examples"], rows)
        if found.unknown_values:
            advice = f"as in --map a={found.unknown_values[0]}"
            self.say(f"Say whether each of {', '.join(found.unknown_values)} is a, b or tie, {advice}.")
        if found.first_passes and found.two_values:
            self.say("{} is read as pass, and {} as fail.".format(*found.two_values))
        if found.problem:
            self.say(found.problem)
