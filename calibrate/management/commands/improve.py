from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotations import projects
from annotations.errors import InputError, quoted
from annotations.models import Item, Project
from calibrate.audits import examples, revising, subjects, trials
from calibrate.judging import runs
from calibrate.management import auditing
from judges import versions


class Command(auditing.Command):
    help = "List a judge's mistakes on the dev split, or try a revision on its labelled items."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        how = parser.add_mutually_exclusive_group()
        how.add_argument("--draft", action="store_true", help="print a prompt that the judge's model has revised")
        how.add_argument("--prompt", type=Path, metavar="FILE", help="try this prompt")
        how.add_argument("--candidate", metavar="JUDGE", help="try a version that already exists")
        parser.add_argument("--example", action="append", default=[], metavar="ID", help="add a gold example")
        parser.add_argument("--batch", help="the batch that holds the examples")
        parser.add_argument("--max-cost", type=float, metavar="USD")

    def handle(
        self, project: str, prompt: Path | None, example: list[str], candidate: str | None, **options: Any
    ) -> None:
        found = self.project(project)
        judge, criterion = subjects.judge(found, options["judge"]), subjects.criterion(found, options["criterion"])
        if example and (candidate or options["draft"]):
            raise InputError("--example makes a new version, so it cannot go with --candidate or --draft.")
        if options["draft"]:
            self.stdout.write(revising.draft(versions.named(found, judge.name), criterion))
        elif prompt or example or candidate:
            version = versions.named(found, candidate or judge.name)
            if not candidate:
                kept = [e.item for e in version.spec.examples if e.criterion == criterion.pk]
                added = [_item(found, key, options["batch"]) for key in example]
                version = revising.revise(version, criterion, _text(prompt), kept + added if added else None)
            trial, run = trials.begin(judge, version, runs.create, options["max_cost"])
            self.perform(run)
            self.compared(trials.result(trial, criterion, "dev"), options["json"])
        else:
            wrong = examples.shown(revising.disagreements(judge, criterion)[: revising.MAX_LISTED], criterion, [judge])
            if options["json"]:
                self.json({"disagreements": [shown.row for shown in wrong]})
            else:
                rows = [(s.item.key, s.verdicts[0] or "", s.label or "", _start(s.prompt)) for s in wrong]
                self.table(("Item", "Judge", "People", "Prompt"), rows, f"{len(rows):,} disagreements on the dev split")


def _start(prompt: str) -> str:
    line = " ".join(prompt.split())
    return line if len(line) <= 50 else f"{line[:49]}…"


def _text(path: Path | None) -> str | None:
    try:
        return path.read_text("utf-8-sig") if path else None
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {error}.") from None


def _item(project: Project, key: str, batch: str | None) -> int:
    items = Item.objects.filter(batch__project=project, key=key)
    found = list((items.filter(batch=projects.find_batch(project, batch)) if batch else items)[:2])
    if len(found) != 1:
        advice = "is in several batches: give --batch" if found else "is no item's id. `calibrate improve` lists some"
        raise InputError(f"{quoted(key)} {advice}.")
    return found[0].pk
