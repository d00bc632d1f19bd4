from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotations.errors import InputError, quoted
from calibrate.audits import document, families, subjects, swapping
from calibrate.audits.card import card
from calibrate.management import auditing


class Command(auditing.Command):
    help = "Print a judge's report card: its biases, with intervals and remedies."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--batch", default="", help="only this batch")
        parser.add_argument("--html", type=Path, metavar="FILE", help="write it as one self-contained page")
        parser.add_argument(
            "--family", action="append", default=[], metavar="NAME=FAMILY", help="correct a family first"
        )
        parser.add_argument("--swap-and-agree", choices=("on", "off"), help="first set whether conflicts count as ties")

    def handle(self, project: str, batch: str, html: Path | None, family: list[str], **options: Any) -> None:
        found = self.project(project)
        judge, criterion = subjects.judge(found, options["judge"]), subjects.criterion(found, options["criterion"])
        if stray := [text for text in family if "=" not in text]:
            raise InputError(f"{quoted(stray[0])} names no family. Write it as vicuna-13b=meta.")
        if family:
            families.assign(found, dict(text.rsplit("=", 1) for text in family))
        if options["swap_and_agree"]:
            swapping.switch(judge, options["swap_and_agree"] == "on", now=True)
        result = card(found, judge.name, criterion.name, batch)
        if not result.findings:
            raise InputError(f"{judge} has no verdict on {criterion.name} here. Choose another judge or criterion.")
        if html:
            try:
                html.write_text(document.standalone(found, result, judge, criterion, batch), "utf-8")
            except OSError as error:
                raise InputError(f"{html} cannot be written: {error.strerror}. Name another file.") from None
        if options["json"]:
            self.json(result)
        elif html:
            self.say(f"Wrote the report card to {html}.")
        else:
            self.findings([*result.findings, *document.probes_of(judge, criterion)])
