"""The one importer. All or nothing, in bounded memory, and importing twice changes nothing."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from tempfile import TemporaryFile

from django.db.models import F

from annotations import activity, db, labelling, projects
from annotations.criteria import parse_scale
from annotations.errors import InputError, quoted
from annotations.models import Batch, Criterion, Intake, Label, Project, User
from annotations.scales import Kind
from annotations.writer import Writer
from calibrate import intakes
from calibrate.criteria import is_placeholder
from calibrate.files import records as cells
from calibrate.files.first_pass import FirstPass
from calibrate.files.outcome import Options, Report
from calibrate.files.records import Record
from calibrate.files.scales import Plan
from calibrate.files.staging import Stage
from calibrate.models.uploads import Prior, SavedMapping
from calibrate.routing import refresh
from judges.models import Verdict

Progress = Callable[[str], None]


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

    with intakes.opened(project, progress) as intake, TemporaryFile() as spool, Writer() as writer:
        project.refresh_from_db()
        batch, _ = Batch.stored.get_or_create(project=project, name=name, defaults={"intake": intake})
        stage, first_pass = Stage(project, batch, intake, writer, named=bool(options.batch.strip())), FirstPass(spool)
        first_pass.read(records, stage, progress)
        plans = first_pass.survey.plan(project, intake, bool(stage.pairs), scale)
        for done, chunk in first_pass.verdicts():
            stage.verdicts(chunk, plans)
            progress(f"Stored {done:,} of {first_pass.verdict_count:,} verdicts")
        writer.wait()
        for done, histories in first_pass.labels():
            stage.labels(histories, plans, source)
            progress(f"Stored {done:,} of {first_pass.label_count:,} labels")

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


def _notes(stage: Stage, plans: dict[str, Plan], first_pass: FirstPass) -> list[str]:
    notes = [note.replace("\0", "") for note in [*list(first_pass.notes)[:20], *first_pass.left_out()]]
    if stage.extra_fields:
        notes.append(f"Kept, and hidden from annotators: {', '.join(map(quoted, list(stage.extra_fields)[:20]))}.")
    if recast := {value: plan.spellings[value.casefold()] for plan in plans.values() for value in plan.recast}:
        notes.append(f"Read {', '.join(f'{quoted(value)} as {meant}' for value, meant in sorted(recast.items()))}.")
    guessed: dict[str, list[str]] = {}
    for criterion in (plan.criterion for plan in plans.values()):
        if criterion.intake_id == stage.intake.pk and not criterion.declared and not stage.pairs:
            guessed.setdefault(str(criterion.scale), []).append(criterion.name)
    notes += [f"The scale of {', '.join(map(quoted, names))} is: {scale}." for scale, names in guessed.items()]
    new = (plan.criterion for plan in plans.values() if any(plan.criterion.name in names for names in guessed.values()))
    if any(criterion.kind == Kind.CATEGORIES and len(criterion.values) > 2 for criterion in new):
        notes.append(
            "Categories have no order. To give them one, undo this import and number each, as in --map 1=WORD, or "
            "give the scale, such as 1-5, if each begins with its number."
        )
    return notes + (_uncompared(stage.project) if first_pass.verdict_count or first_pass.label_count else [])


def _uncompared(project: Project) -> list[str]:
    criteria = Criterion.stored.filter(project=project)
    if len(criteria) < 2:
        return []
    judged, labelled = (
        [criterion.name for criterion in criteria if rows.filter(criterion=criterion).exists()]
        for rows in (Verdict.stored, Label.stored)
    )
    if not (judged and labelled) or set(judged) & set(labelled):
        return []
    return [
        f"Verdicts ({', '.join(map(quoted, judged[:5]))}) and labels ({', '.join(map(quoted, labelled[:5]))}) share no "
        "criterion, so the judge cannot be compared with people. If they rate the same thing, undo this import and "
        "give both one criterion, with --map verdict.CRITERION:JUDGE=COLUMN or --map label.CRITERION:NAME=COLUMN."
    ]


def _publish(stage: Stage, plans: dict[str, Plan], source: str, report: Report, user: User | None) -> None:
    with db.locked(stage.project.pk) as project:
        staging = Intake.objects.filter(pk=stage.intake.pk, state=Intake.State.STAGING, report={})
        if not staging.update(state=Intake.State.PUBLISHED, report=asdict(report) if report.id else {}):
            raise InputError("The import stalled for so long that it was rolled back. Run it again.")
        if report.id:
            activity.record(project, user, f"Imported into batch {quoted(report.batch)}: {report.added()}.")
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
