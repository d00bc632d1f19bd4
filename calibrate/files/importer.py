"""The one importer. All or nothing, in bounded memory, and importing twice changes nothing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from tempfile import TemporaryFile
from typing import IO

import msgspec
from django.db.models import F

from annotations import activity, db, labelling, projects
from annotations.criteria import parse_scale
from annotations.errors import InputError, quoted
from annotations.models import Batch, Criterion, Intake, Label, Project, User
from calibrate import intakes
from calibrate.criteria import is_placeholder
from calibrate.files import limits
from calibrate.files import records as cells
from calibrate.files.outcome import Options, Report
from calibrate.files.records import ItemRecord, LabelRecord, Note, Omission, Record, Remember, ScaleHint, VerdictRecord
from calibrate.files.scales import Plan, Survey
from calibrate.files.staging import Stage
from calibrate.models.uploads import Prior, SavedMapping
from calibrate.routing import refresh

Progress = Callable[[str], None]
_TEXT_A_CHUNK = 8 * 2**20


def import_into(slug: str, records: Iterable[Record], options: Options, progress: Progress) -> Report:
    """Makes the project if it is new, and unmakes it if the import fails."""
    project, created = projects.find_or_create(slug)
    try:
        return run(project, records, options, progress)
    except BaseException:
        if created and not project.intakes.exists():
            project.delete()
        raise


def run(
    project: Project,
    records: Iterable[Record],
    options: Options,
    progress: Progress = lambda _: None,
    *,
    user: User | None = None,
    quiet: bool = False,
) -> Report:
    """Stores the records, which may come in any order, and routes what they changed.

    `quiet` is for items that arrive one by one: it keeps no report to undo, and leaves refitting to the worker.
    """
    if project.archived:
        raise InputError("This project is archived. Restore it under Settings before importing.")
    scale = parse_scale(options.scale) if options.scale else None
    source = Label.Source.RANDOM if options.labels_random else Label.Source.CHOSEN
    try:
        name = cells.name(options.batch) or projects.DEFAULT_BATCH
    except ValueError as error:
        raise InputError(f"The batch name {error}") from None

    with intakes.opened(project, progress) as intake, TemporaryFile() as spool:
        project.refresh_from_db()
        batch, _ = Batch.stored.get_or_create(project=project, name=name, defaults={"intake": intake})
        stage, first_pass = Stage(project, batch, intake), _FirstPass(spool)
        first_pass.read(records, stage, progress)
        plans = first_pass.survey.plan(project, intake, bool(stage.pairs), scale)
        for done, chunk in first_pass.verdicts():
            stage.verdicts(chunk, plans)
            progress(f"Stored {done:,} of {first_pass.verdict_count:,} verdicts")
        stage.labels(first_pass.labels.values(), plans, source)

        report = Report(name, **stage.counts, notes=_notes(stage, plans, first_pass))
        if scale or report.items or report.verdicts or report.labels or report.changed_labels:
            report.id = None if quiet else intake.pk
            _publish(stage, plans, source, report, user)
            if any(plan.criterion.intake_id == intake.pk for plan in plans.values()):
                labelling.reopen(project)
            refresh.absorb(intake, progress)
    for signature, entries in first_pass.mappings.items():
        SavedMapping.objects.update_or_create(project=project, signature=signature, defaults={"entries": entries})
    if not quiet:
        refresh.route(project, progress)
    return report


class _FirstPass:
    """Stages the items, and sets verdicts and labels aside until every item and scale is known."""

    def __init__(self, spool: IO[bytes]) -> None:
        self.spool = spool
        self.sizes: list[int] = []
        self.survey = Survey()
        self.verdict_count = 0
        self.labels: dict[tuple[str, str, str], list[LabelRecord]] = {}
        self.omissions: Counter[str] = Counter()
        self.notes: dict[str, None] = {}
        self.mappings: dict[str, list[str]] = {}

    def read(self, records: Iterable[Record], stage: Stage, progress: Progress) -> None:
        count = 0
        for chunk in _chunks(records):
            items, verdicts = [], []
            for record in chunk:
                if isinstance(record, VerdictRecord):
                    self.survey.note(record)
                    verdicts.append(record)
                elif isinstance(record, ItemRecord):
                    items.append(record)
                elif isinstance(record, LabelRecord):
                    self._label(record)
                else:
                    self._aside(record)
            if items:
                stage.items(items)
            if verdicts:
                self.sizes.append(self.spool.write(msgspec.msgpack.encode(verdicts)))
                self.verdict_count += len(verdicts)
            count += len(items)
            progress(f"Read {count:,} items and {self.verdict_count:,} verdicts")
        if not (count or self.verdict_count or self.labels):
            left_out = " ".join(self.left_out()) or "Check that the file was saved with its data."
            raise InputError(f"There are no rows to import. {left_out}")

    def _aside(self, record: Omission | Note | ScaleHint | Remember) -> None:
        match record:
            case Omission():
                self.omissions[record.what] += record.count
            case Note():
                self.notes[record.text] = None
            case ScaleHint():
                self.survey.hints[record.criterion.casefold()] = parse_scale(record.scale)
            case Remember():
                self.mappings[record.signature] = record.entries

    def left_out(self) -> list[str]:
        notes = [f"Left out {what}: {count:,}." for what, count in self.omissions.most_common() if count]
        return notes if len(notes) <= 20 else [*notes[:20], f"Left out things of {len(notes) - 20:,} more kinds."]

    def _label(self, record: LabelRecord) -> None:
        self.survey.note(record)
        history = self.labels.setdefault((record.item_id, record.criterion.casefold(), record.annotator), [])
        if not history:
            history.append(record)
        elif history[-1].value.casefold() == record.value.casefold():
            self.omissions["repeated labels"] += 1
        elif not record.named:
            cause = f"{history[-1].place} gives the same item another label, and no column says whose each is."
            raise record.place.error(record.column, f"{cause} Name that column with --map annotator=COLUMN.")
        elif history[-1].place.file == record.place.file:
            self.omissions["labels that the same annotator changed in a later row"] += 1
            history.append(record)
        else:
            cause = f"{quoted(record.annotator)} gave {quoted(record.item_id)} another label in {history[-1].place}."
            raise record.place.error(record.column, f"{cause} Import the older file first, then the newer one.")

    def verdicts(self) -> Iterator[tuple[int, list[VerdictRecord]]]:
        self.spool.seek(0)
        done = 0
        for size in self.sizes:
            chunk = msgspec.msgpack.decode(self.spool.read(size), type=list[VerdictRecord])
            done += len(chunk)
            yield done, chunk


def _chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Bounded in rows and in text, so that long responses need no more memory or lock time than short ones."""
    chunk: list[Record] = []
    size = length = 0
    for record in records:
        chunk.append(record)
        if isinstance(record, ItemRecord):
            size += (length := len(msgspec.json.encode(record.texts)))
        elif isinstance(record, VerdictRecord):
            size += (length := len(record.rationale))
        if length > limits.ITEM and isinstance(record, ItemRecord | VerdictRecord):
            cause = f"an item's texts, or a rationale, may hold {limits.spelled(limits.ITEM)}."
            raise record.place.error(None, f"{cause} Shorten this one.")
        if len(chunk) == db.CHUNK or size > _TEXT_A_CHUNK:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _notes(stage: Stage, plans: dict[str, Plan], first_pass: _FirstPass) -> list[str]:
    notes = [note.replace("\0", "") for note in [*list(first_pass.notes)[:20], *first_pass.left_out()]]
    if stage.extra_fields:
        notes.append(f"Kept, and hidden from annotators: {', '.join(map(quoted, list(stage.extra_fields)[:20]))}.")
    guessed: dict[str, list[str]] = {}
    for criterion in (plan.criterion for plan in plans.values()):
        if criterion.intake_id == stage.intake.pk and not criterion.declared and not stage.pairs:
            guessed.setdefault(str(criterion.scale), []).append(criterion.name)
    notes += [f"Annotators will rate {', '.join(names)} on the scale: {scale}." for scale, names in guessed.items()]
    return notes


def _publish(stage: Stage, plans: dict[str, Plan], source: str, report: Report, user: User | None) -> None:
    with db.locked(stage.project.pk) as project:
        staging = Intake.objects.filter(pk=stage.intake.pk, state=Intake.State.STAGING)
        if not staging.update(state=Intake.State.PUBLISHED, report=asdict(report) if report.id else {}):
            raise InputError("The import stalled for so long that it was rolled back. Run it again.")
        if report.id:
            activity.record(project, user, f"Made import {report.id}. {report.sentences()[0]}")
            before = Criterion.objects.filter(project=project).exclude(intake=stage.intake)
            rescaled = [
                {"id": old.pk, "kind": old.kind, "values": old.values, "declared": old.declared, "to": new.values}
                for old in before.filter(pk__in=[plan.criterion.pk for plan in plans.values()])
                if (new := plans[old.name.casefold()].criterion).values != old.values or new.declared != old.declared
            ]
            Prior.objects.create(intake=stage.intake, scales=rescaled, extra_fields=project.extra_fields)
        for plan in plans.values():
            plan.criterion.save(update_fields=["kind", "values", "declared"])
        stage.replace_labels(source)
        for criterion in Criterion.objects.filter(project=project):
            if plans and criterion.name.casefold() not in plans and is_placeholder(criterion):
                criterion.delete()
        Batch.stored.filter(pk=stage.batch.pk).update(size=F("size") + report.items)
        project.pairs = stage.pairs
        names = (name for name in stage.extra_fields if "\0" not in name)
        project.extra_fields = list(dict.fromkeys([*project.extra_fields, *names]))[:200]
        project.revision += 1
        project.save(update_fields=["pairs", "extra_fields", "revision"])
