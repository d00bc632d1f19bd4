"""Erasing items' texts everywhere. Ids, labels and verdicts stay, and so do the figures."""

import hashlib
from collections.abc import Callable, Sequence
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
from calibrate import jobs, scrubbing
from calibrate.files import records, uploads
from calibrate.goldsets import sets
from calibrate.models.gold import GoldRow, UnfinishedPurge
from calibrate.models.jobs import Job
from judges.models import Answer, Run, Verdict

MAX_DAYS = 36_500
_ITEMS_A_WRITE = 500
_ERASED_CAUSE = "The cause was erased by a purge."


class Choice(msgspec.Struct, frozen=True):
    """Items by their ids, or by the days since they were imported."""

    ids: Sequence[str] = ()
    older_than: float | None = None
    batch: str = ""
    all_batches: bool = False


class Outcome(msgspec.Struct):
    items: int
    withdrawn: list[str]
    upgrade_copies: int = 0

    @property
    def sentences(self) -> list[str]:
        said = [f"Erased the texts of {self.items:,} item{'s' * (self.items != 1)}."]
        if self.withdrawn:
            said.append(f"Withdrew the gold sets that held them: {', '.join(self.withdrawn)}.")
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
    return Outcome(len(ids), sorted(standing.values_list("name", flat=True)))


def purge(
    project: Project, choice: Choice, user: User | None = None, progress: Callable[[str], None] = lambda _: None
) -> Outcome:
    """Safe to repeat. It also finishes any earlier purge of the project that was cut short."""
    ids, unfinished = chosen(project, choice), UnfinishedPurge.objects.filter(project=project)
    outcome, earlier = Outcome(len(ids), []), list(unfinished.values_list("pk", flat=True))
    if not ids and not earlier:
        return outcome
    mark = UnfinishedPurge.objects.create(project=project)
    if ids:
        activity.record(project, user, f"Purged the texts of {len(ids):,} item{'s' * (len(ids) != 1)}.")
        progress("Erasing the texts")
        erasing.erase(project, ids)
    if earlier:
        ids = list(Item.stored.filter(batch__project=project, purged__gt=0).values_list("pk", flat=True))
    for number, chunk in enumerate(db.chunks(ids, _ITEMS_A_WRITE)):
        progress(f"Erased the copies of {number * _ITEMS_A_WRITE:,} of {len(ids):,} items")
        with db.locked(project.pk):
            outcome.withdrawn += sets.erase(project, chunk, "It held items whose texts were purged.", user)
            _erase_replies(chunk)
    outcome.withdrawn.sort()
    _erase_leftovers(project)
    progress("Rewriting the database, so that no old copy is left in it")
    if not connection.in_atomic_block:
        outcome.upgrade_copies = scrubbing.scrub()
        unfinished.filter(pk__in=[*earlier, mark.pk]).delete()
    return outcome


def _erase_replies(item_ids: list[int]) -> None:
    """An answer keeps its cost. It loses its request's hash, or its empty reply would be reused for an equal item."""
    Answer.objects.filter(item__in=item_ids).update(reply="", request="")
    Verdict.stored.filter(item__in=item_ids).exclude(rationale="").update(rationale="")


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
