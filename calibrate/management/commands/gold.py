from argparse import ArgumentParser
from typing import Any

from annotations import projects
from annotations.models import Project
from calibrate.goldsets import differences, sets
from calibrate.management import base, gold_filters

_CHANGES_SHOWN = 50


class Command(base.Command):
    help = "Freeze, list, describe, compare and withdraw gold sets."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)

        def action(name: str, text: str) -> ArgumentParser:
            added = actions.add_parser(name, help=text, description=text)
            added.add_argument("project")
            if name != "list":
                added.add_argument("name", help="the set's name")
            added.add_argument("--json", action="store_true", dest="as_json", help="print JSON")
            return added

        freeze = action("freeze", "Keep today's gold labels under a name, and print their hash.")
        freeze.add_argument("--description", default="", help="a line for the data card")
        gold_filters.add(freeze)
        action("list", "List the frozen sets.")
        action("card", "Print a set's data card, in Markdown.")
        diff = action("diff", "Show what changed since a set.")
        diff.add_argument("newer", nargs="?", default=sets.CURRENT, help="another set (default: today's labels)")
        action("withdraw", "Stop a set's downloads, for good.").add_argument("--reason", required=True)

    def handle(self, action: str, project: str, as_json: bool, **options: Any) -> None:
        found = projects.find(project)
        if action == "list":
            return self._list(found, as_json)
        if action == "diff":
            return self._diff(found, options["name"], options["newer"], as_json)
        if action == "freeze":
            filters = gold_filters.read(options)
            gold_set = sets.freeze(found, options["name"], filters, None, options["description"], self.progress)
            text = f"Froze {sets.card_of(gold_set).size:,} gold labels as {gold_set.name}. SHA-256: {gold_set.sha256}"
        else:
            gold_set = sets.find(found, options["name"])
            if action == "withdraw":
                sets.withdraw(gold_set, options["reason"])
            text = sets.markdown(gold_set) if action == "card" else f"Withdrew {gold_set.name}."
        if as_json:
            self.json(sets.summary(gold_set))
        else:
            self.stdout.write(text)

    def _list(self, project: Project, as_json: bool) -> None:
        found = [sets.summary(gold_set) for gold_set in sets.frozen(project)]
        if as_json:
            self.json({"gold_sets": found})
        elif found:
            rows = (
                [s["name"], s["created"][:10], f"{s['card']['size']:,}", s["sha256"][:12], s["reason"]] for s in found
            )
            self.table(["Name", "Frozen", "Labels", "SHA-256 begins", "Withdrawn because"], rows)
        else:
            self.stdout.write(f"No set is frozen yet. Make one with: calibrate gold freeze {project.slug} v1")

    def _diff(self, project: Project, old: str, new: str, as_json: bool) -> None:
        difference = differences.between(project, old, new, None if as_json else _CHANGES_SHOWN)
        if as_json:
            self.json(difference.as_json())
            return
        counts = difference.counts
        self.stdout.write(f"From {old} to {new}: {', '.join(f'{n:,} {kind}' for kind, n in counts.items())}.")
        if difference.changes:
            rows = ([c.change, c.batch, c.id, c.criterion, c.before or "", c.after or ""] for c in difference.changes)
            self.table(["Change", "Batch", "Item", "Criterion", old, new], rows)
        if sum(counts.values()) - counts["unchanged"] > len(difference.changes):
            self.stdout.write(f"These are the first {_CHANGES_SHOWN}. --json lists them all.")
