import json
import signal
import threading
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shlex import quote
from typing import Any

from django.db import transaction

from annotations import projects
from annotations.errors import InputError
from calibrate.judging import definitions, previews, runs, status
from calibrate.management import base
from calibrate.routing import refresh
from calibrate.routing.choices import active_judge
from judges import tallies, versions
from judges.models import Run, Verdict


def dollars(text: str) -> float:
    return float(text.removeprefix("$"))


class Command(base.Command):
    help = "Run the judge that a TOML file defines. A rerun asks only for what is missing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project")
        parser.add_argument("file", type=Path, metavar="FILE.toml", help="its definition: see docs/judges.md")
        parser.add_argument(
            "--max-cost",
            type=dollars,
            metavar="USD",
            help="a cap, in place of the budget",
        )
        parser.add_argument("--batch", help="only this batch")
        parser.add_argument("--json", action="store_true", help="print the run's outcome as JSON")
        instead = parser.add_mutually_exclusive_group()
        instead.add_argument("--try", dest="trial", action="store_true", help="judge five items, and show the replies")
        instead.add_argument("--estimate", action="store_true", help="print the likely cost, and change nothing")
        instead.add_argument("--preview", action="store_true", help="print the exact messages, and change nothing")
        instead.add_argument("--write-steps", action="store_true", help="have the model draft evaluation steps")
        instead.add_argument("--no-run", action="store_true", help="only define it; makes the project if it is new")

    def handle(self, project: str, file: Path, max_cost: float | None, batch: str | None, **asked: Any) -> None:
        looking = asked["estimate"] or asked["preview"] or asked["write_steps"]
        with transaction.atomic():
            found = projects.find_or_create(project)[0] if asked["no_run"] else projects.find(project)
            scope = projects.find_batch(found, batch)
            version, new = definitions.define(found, definitions.read(found, file))
            versions.check_runnable(version, max_cost)
            if new and version.number > 1:
                before = versions.of(found).filter(name=version.name, number__lt=version.number).last()
                moved = "The project's rubric" if before and versions.outdated(before) else "The file"
                self.note(f"{moved} has changed, so this is {version.judge.name}, which judges every item afresh.")
            if asked["preview"]:
                for shown in previews.messages(found, version.spec):
                    title = f"{shown.criterion}, order {shown.order}" if shown.order else shown.criterion
                    self.stdout.write(f"-- {title}: system\n{shown.system}\n\n-- {title}: user\n{shown.user}\n\n")
            elif asked["estimate"]:
                self.say(status.quote(found, tallies.estimate(version, scope)), *status.warnings(version, scope))
            elif not looking and not asked["no_run"]:
                run = runs.create(
                    version, scope, runs.trial_items(version, scope) if asked["trial"] else None, max_cost
                )
            transaction.set_rollback(looking)
        if asked["write_steps"]:
            for name, steps in versions.write_steps(version.endpoint, version.spec).items():
                spelled = json.dumps(steps, ensure_ascii=False)[1:-1].replace("\\\\", "\0").replace("\\n", "\n")
                self.stdout.write(f'# For the criterion {name!r}\nsteps = """\n{spelled}\n"""\n'.replace("\0", "\\\\"))
        elif asked["no_run"]:
            self.say(f"{'Defined' if new else 'Already defined:'} {version.judge.name}.")
        elif not looking:
            self._run(run, asked["json"])

    def _run(self, run: Run, as_json: bool) -> None:
        version, project = run.version, run.version.judge.project
        told = status.warnings(version, run.batch)
        price = status.quote(project, tallies.estimate(version, run.batch, run.items))
        for line in (f"{version.judge.name}: {price}", *told):
            self.note(line)
        with _interruptible() as interrupted:

            def tell(_: Run) -> None:
                if interrupted.is_set():
                    Run.objects.filter(pk=run.pk, state=Run.State.RUNNING).update(state=Run.State.PAUSED)
                    self.progress("Pausing once the calls in flight have answered. Press Ctrl+C again to lose them.")
                elif run.holder:
                    self.progress(status.of(run).sentences()[0])
                else:
                    self.progress("Waiting for another run of this judge. One that was killed is given up in 20 s.")

            outcome = status.of(runs.perform(run, tell))
        refresh.route(project, self.progress)
        if run.items and not as_json:
            votes = Verdict.objects.filter(judge=version.judge, item__in=run.items).order_by(
                "item", "criterion", "sample"
            )
            rows = votes.values_list("item__key", "criterion__name", "order", "value", "rationale")
            self.table(("Item", "Criterion", "Order", "Verdict", "Why"), ([cell or "" for cell in row] for row in rows))
            if votes.filter(order="ba").exists():
                self.say("A verdict names the response. In order ba, the judge's reason calls response b A.")
            self.say(f"The rest: {status.quote(project, tallies.estimate(version, run.batch))}")
        if as_json:
            self.json(outcome)
        else:
            self.say(*outcome.sentences())
        for line in status.warnings(version, run.batch):
            if line not in told:
                self.note(line)
        active = active_judge(project)
        if active and version.pk not in active.voters and not run.items and outcome.progress.judged:
            change = f"calibrate configure {project.slug} {quote(f'judge={version.judge.name}')}"
            self.note(f"The queue still follows {active.name}. To change that: {change}")
        _raise_unless_complete(run, outcome)


def _raise_unless_complete(run: Run, outcome: status.Status) -> None:
    again = "Run this again to carry on; no stored reply is bought twice."
    if outcome.error:
        raise InputError(outcome.error)
    if outcome.state == Run.State.CAPPED and run.max_cost is None:
        raise InputError(f"Stopped at the batch's budget. Raise the budget, or give --max-cost to spend more. {again}")
    if outcome.state == Run.State.CAPPED and not outcome.spending.calls:
        raise InputError(
            f"No call was made, since even one could pass the cap of ${run.max_cost:g}. Raise --max-cost, or lower "
            "the judge's max_tokens."
        )
    if outcome.state == Run.State.CAPPED:
        raise InputError(f"Stopped, since one more call could have passed the cap of ${run.max_cost:g}. {again}")
    if outcome.state != Run.State.DONE:
        raise InputError(f"The run is {outcome.state}. {again}")
    if outcome.progress.failed and (failure := run.answers.filter(status="failed").last()):
        raise InputError(
            f"Calls failed for {status.counted(outcome.progress.failed, 'verdict')}. {failure.reply} {again}"
        )


@contextmanager
def _interruptible() -> Iterator[threading.Event]:
    """The first Ctrl+C only sets the event, so that answers already paid for are kept. The second ends the process."""
    interrupted = threading.Event()

    def note(number: int, _: object) -> None:
        interrupted.set()
        signal.signal(number, signal.SIG_DFL)

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
