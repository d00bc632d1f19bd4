"""Erasing items' texts everywhere. Ids, labels and verdicts stay, and so do the figures."""

import hashlib
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

import msgspec
from django.core.cache import cache
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from annotations import activity, db, erasing, projects
from annotations.errors import InputError, quoted
from annotations.models import Item, Project, User
from calibrate import bundles, jobs, quotations, scrubbing
from calibrate.files import records, uploads
from calibrate.goldsets import sets
from calibrate.models.gold import GoldRow, UnfinishedPurge
from calibrate.models.jobs import Job
from judges import versions
from judges.models import Answer, Judge, Run, Verdict

MAX_DAYS = 36_500
_ITEMS_A_WRITE = 500
_LONGEST_WAIT = 24 * 3600
_LOOK_EVERY = 10.0
_ERASED_CAUSE = "The cause was erased by a purge."


class Choice(msgspec.Struct, frozen=True):
    """Items by their ids, or by the days since they were imported."""

    ids: Sequence[str] = ()
    older_than: float | None = None
    batch: str = ""
    all_batches: bool = False
    now: bool = False  # Rewrite the database even while people are labelling.


class Outcome(msgspec.Struct):
    items: int
    withdrawn: list[str]
    upgrade_copies: int = 0
    quoted_in: list[str] = []
    taught: list[str] = []  # The judges that were shown one of the items in their instructions.
    paused: int = 0  # Their runs.
    bundles: list[str] = []
    bundles_missed: list[str] = []
    rewrite_waiting: bool = False

    @property
    def sentences(self) -> list[str]:
        said = [f"Erased the texts of {self.items:,} item{'s' * (self.items != 1)}."]
        if self.withdrawn:
            said.append(f"Withdrew the gold sets that held them: {', '.join(self.withdrawn)}.")
        if self.quoted_in:
            said.append(f"Erased them where they were quoted: {', '.join(self.quoted_in)}.")
        if self.taught:
            said.append(f"Erased the reasoning of judges whose prompts held them: {', '.join(self.taught)}.")
        if self.paused:
            said.append("Paused their runs, which you can resume from the Judges tab.")
        if self.bundles:
            said.append(f"Took them out of the studies' bundles in {', '.join(self.bundles)}.")
        if self.bundles_missed:
            said.append(f"Could not reach the bundles in {', '.join(self.bundles_missed)}. Delete any that were moved.")
        if self.rewrite_waiting:
            said.append(
                "People are labelling, so the database's files keep old copies until a worker rewrites them: at the "
                "first pause, and within a day."
            )
        if self.upgrade_copies:
            said.append("Deleted the backups that upgrades had made.")
        return [*said, "Backups and exports that you made earlier still hold them."] if self.items else said


def chosen(project: Project, choice: Choice) -> list[int]:
    """The items that are not yet purged. An id that is unknown or ambiguous stops the whole purge."""
    if bool(choice.ids) == (choice.older_than is not None):
        raise InputError("Give either the ids of the items to purge, or an age in days.")
    batch = projects.find_batch(project, choice.batch)
    items = Item.objects.filter(batch=batch) if batch else Item.objects.filter(batch__in=project.batches.all())
    if choice.older_than is None:
        return _by_id(items, choice)
    if not 0 <= choice.older_than <= MAX_DAYS:
        raise InputError(f"The age must be from 0 to {MAX_DAYS:,} days.")
    old = items.filter(purged=0, intake__created__lt=timezone.now() - timedelta(days=choice.older_than))
    return sorted(old.values_list("pk", flat=True).iterator())


def _by_id(items: QuerySet[Item], choice: Choice) -> list[int]:
    try:
        typed = (records.name(key.encode(errors="backslashreplace").decode()) for key in choice.ids)
        found: dict[str, list[tuple[int, str, int]]] = {key: [] for key in typed}
    except ValueError as error:
        raise InputError(f"The id {error}") from None
    for keys in db.chunks(found):
        for key, pk, batch, purged in items.filter(key__in=keys).values_list("key", "pk", "batch__name", "purged"):
            found[key].append((pk, batch, purged))
    for key, matches in found.items():
        if not matches:
            raise InputError(f"There is no item {quoted(key)}, so nothing was erased. Check the id and the batch.")
        if len(matches) > 1 and not choice.all_batches:
            raise InputError(
                f"The id {quoted(key)} is in several batches ({', '.join(batch for _, batch, _ in matches[:10])}), so "
                "nothing was erased. Name one batch, or ask for all batches."
            )
    return sorted(pk for matches in found.values() for pk, _, purged in matches if not purged)


def preview(project: Project, choice: Choice) -> Outcome:
    ids, holders = chosen(project, choice), set()
    for chunk in db.chunks(ids):
        holders |= set(GoldRow.objects.filter(item__in=chunk).values_list("gold_set", flat=True).distinct())
    standing = sets.frozen(project).filter(pk__in=holders, withdrawn=None)
    quotes = quotations.find(project, ids)
    return Outcome(
        len(ids),
        sorted(standing.values_list("name", flat=True)),
        quoted_in=quotations.holders(project, quotes),
        taught=[judge.name for judge in _taught(project, ids, quotes)],
    )


def purge(
    project: Project, choice: Choice, user: User | None = None, progress: Callable[[str], None] = lambda _: None
) -> Outcome:
    """Safe to repeat. It also finishes any earlier purge of the project that was cut short."""
    ids, unfinished = chosen(project, choice), UnfinishedPurge.objects.filter(project=project)
    outcome, earlier = Outcome(len(ids), []), list(unfinished.values_list("pk", flat=True))
    if not ids and not earlier:
        return outcome
    quotes = quotations.find(project, ids)
    taught = _taught(project, ids, quotes)
    outcome.paused = _pause_runs(project, list(taught), progress)
    mark = UnfinishedPurge.objects.create(project=project)
    if ids:
        activity.record(project, user, f"Purged the texts of {len(ids):,} item{'s' * (len(ids) != 1)}.")
        progress("Erasing the texts")
        _erase_reasoning(project, taught)  # Before the quotations go, since they tell whose reasoning it is.
        outcome.taught, outcome.quoted_in = [judge.name for judge in taught], quotations.erase(project, quotes)
        erasing.erase(project, ids)
        _erase_reasoning(project, taught)  # What the verifier has stored meanwhile.
    if earlier:
        ids = list(Item.stored.filter(batch__project=project, purged__gt=0).values_list("pk", flat=True))
    for number, chunk in enumerate(db.chunks(ids, _ITEMS_A_WRITE)):
        progress(f"Erased the copies of {number * _ITEMS_A_WRITE:,} of {len(ids):,} items")
        with db.locked(project.pk):
            outcome.withdrawn += sets.erase(project, chunk, "It held items whose texts were purged.", user)
            _erase_replies(Answer.objects.filter(item__in=chunk), Verdict.stored.filter(item__in=chunk))
    outcome.withdrawn.sort()
    _erase_leftovers(project)
    outcome.bundles, outcome.bundles_missed = bundles.erase(project)
    if connection.in_atomic_block:
        return outcome
    outcome.upgrade_copies, marks = scrubbing.drop_upgrade_copies(), [*earlier, mark.pk]
    outcome.rewrite_waiting = not choice.now and scrubbing.would_hold_up_labelling()
    if outcome.rewrite_waiting:
        _rewrite_later(project, marks, time.time() + _LONGEST_WAIT)
    else:
        progress("Rewriting the database, so that no old copy is left in it")
        scrubbing.scrub()
        unfinished.filter(pk__in=marks).delete()
    return outcome


def _rewrite_later(project: Project, marks: list[int], deadline: float) -> None:
    jobs.start(project, rewrite_job, key=secrets.token_hex(8), marks=marks, deadline=deadline)


@jobs.long
def rewrite_job(job: Job) -> None:
    """Waits for a pause in labelling. It ends early if a later purge has done the work."""
    unfinished = UnfinishedPurge.objects.filter(pk__in=job.arguments["marks"])
    while unfinished.exists():
        if time.time() > job.arguments["deadline"] or not scrubbing.would_hold_up_labelling():
            with suppress(InputError):  # A long read is in the way.
                scrubbing.scrub()
                unfinished.delete()
                activity.record(job.project, None, "Rewrote the database, so that no purged text is left in it.")
                return
        if jobs.stopping.wait(_LOOK_EVERY):
            return _rewrite_later(job.project, **job.arguments)


def _taught(project: Project, item_ids: list[int], quotes: list[str]) -> dict[Judge, set[int]]:
    """The criteria on which each judge was shown one of these, as a gold example or a quotation in its prompt."""
    gone, shown = set(item_ids), {}
    for version in versions.of(project):
        if quotations.holds(version.pinned, quotes):
            shown[version.judge] = {rubric.criterion for rubric in version.spec.rubrics}
        elif criteria := {example.criterion for example in version.spec.examples if example.item in gone}:
            shown[version.judge] = criteria
    return shown


def _pause_runs(project: Project, judges: list[Judge], progress: Callable[[str], None]) -> int:
    """A run keeps its prompt in memory, so it would go on sending the texts and storing replies about them."""
    theirs = Run.objects.filter(version__judge__in=judges)
    with db.locked(project.pk):
        paused = theirs.filter(state=Run.State.RUNNING).update(state=Run.State.PAUSED)
    deadline = time.monotonic() + scrubbing.PATIENCE
    while theirs.filter(lease_until__gt=timezone.now()).exists():
        if time.monotonic() > deadline:
            raise InputError(
                "Nothing was erased yet. A judge whose prompt holds these items has been paused, but is still waiting "
                "for replies. Run the purge again in a few minutes."
            )
        progress("Waiting for the paused judges' last replies")
        time.sleep(0.3)
    return paused


def _erase_reasoning(project: Project, taught: dict[Judge, set[int]]) -> None:
    """A reply about any item can quote what its prompt held of another."""
    for judge, criteria in taught.items():
        answers = Answer.objects.filter(version=judge.pk, criterion__in=criteria)
        verdicts = Verdict.stored.filter(judge=judge, criterion__in=criteria)
        for chunk in db.chunks(sorted(set(answers.exclude(request="").values_list("item", flat=True))), _ITEMS_A_WRITE):
            with db.locked(project.pk):
                _erase_replies(answers.filter(item__in=chunk), verdicts.filter(item__in=chunk))


def _erase_replies(answers: QuerySet[Answer], verdicts: QuerySet[Verdict]) -> None:
    """An answer keeps its cost. It loses its request's hash, or its empty reply would be reused for an equal item."""
    answers.update(reply="", request="")
    verdicts.exclude(rationale="").update(rationale="")


def _erase_leftovers(project: Project) -> None:
    """What may quote any of the project's items."""
    uploads.forget(project)
    Job.objects.filter(project=project, lease_until=None, state=Job.State.DONE).delete()
    Job.objects.filter(project=project).exclude(error="").update(error=_ERASED_CAUSE, arguments={})
    Run.objects.filter(version__judge__project=project).exclude(error="").update(error=_ERASED_CAUSE)
    db.touch(project.pk)
    cache.clear()


def start(project: Project, choice: Choice, user: User) -> Job:
    arguments = msgspec.to_builtins(choice)
    key = hashlib.sha256(msgspec.json.encode(choice)).hexdigest()
    return jobs.start(project, purge_job, key=key, choice=arguments, user=user.pk)


def purge_job(job: Job) -> Any:
    choice, user = msgspec.convert(job.arguments["choice"], Choice), User.objects.get(pk=job.arguments["user"])
    return msgspec.to_builtins(purge(job.project, choice, user, lambda text: jobs.tell(job, text)))
