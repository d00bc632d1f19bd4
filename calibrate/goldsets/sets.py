"""Freezing, finding, reading and withdrawing gold sets."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

import msgspec
from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.utils import timezone

from annotations import activity, bulk, db, leases
from annotations.errors import InputError, quoted
from annotations.models import Item, Project, User
from annotations.projects import SLUG
from calibrate import jobs
from calibrate.gold import ITEMS_A_READ, Filters, Gold, Row, Table, check_names, pseudonym
from calibrate.goldsets.card import Card, describe
from calibrate.models.gold import GoldRow, GoldSet
from calibrate.models.jobs import Job

CURRENT = "current"
"""Stands for today's labels wherever a set can be named."""
MAX_TEXT = 2000
_COLUMNS = ["gold_set_id", "position", "item", "criterion", "label", "line"]
_ROWS_A_WRITE = 500
_PURGED_MEANWHILE = "Some of these items were purged while the set was being frozen. Freeze it again."


def frozen(project: Project) -> QuerySet[GoldSet]:
    return GoldSet.objects.filter(project=project, lease_until=None)


def find(project: Project, name: str) -> GoldSet:
    check_names("gold set", [name], list(frozen(project).values_list("name", flat=True)))
    return frozen(project).select_related("project").get(name=name)


def card_of(gold_set: GoldSet) -> Card:
    return msgspec.json.decode(gold_set.card, type=Card)


def markdown(gold_set: GoldSet) -> str:
    return render_to_string("gold/card.md", {"set": gold_set, "card": card_of(gold_set)})


def summary(gold_set: GoldSet) -> dict[str, Any]:
    """The set as the API and `--json` give it."""
    fields = {name: getattr(gold_set, name) for name in ("name", "sha256", "created", "withdrawn", "reason")}
    return msgspec.to_builtins(fields | {"card": card_of(gold_set)})


def next_name(project: Project) -> str:
    taken = set(frozen(project).values_list("name", flat=True))
    return next(name for number in count(len(taken) + 1) if (name := f"v{number}") not in taken)


def check_name(project: Project, name: str) -> None:
    if not re.fullmatch(SLUG, name) or name == CURRENT:
        raise InputError(
            f"{quoted(name)} cannot name a gold set. Use up to 80 letters, digits, dots, hyphens and underscores, "
            f"other than the word {CURRENT}."
        )
    if frozen(project).filter(name=name).exists():
        raise InputError(f"There is already a gold set {quoted(name)}, and a set never changes. Choose another name.")


def _plain(text: str, what: str) -> str:
    if len(text) > MAX_TEXT or re.search("[\0\ud800-\udfff]", text):
        raise InputError(f"The {what} must be plain text of at most {MAX_TEXT:,} characters.")
    return text.strip()


def freeze(
    project: Project,
    name: str,
    filters: Filters,
    user: User | None = None,
    description: str = "",
    progress: Callable[[str], None] = lambda _: None,
) -> GoldSet:
    """Copies the gold labels in short transactions, out of sight. The set appears whole or not at all."""
    check_name(project, name)
    description = _plain(description, "description")
    project.refresh_from_db()
    gold = Gold(project, filters)
    if not gold.size:
        advice = "Loosen the filters." if filters != Filters() else "Label some items, or settle their disputes."
        raise InputError(f"There are no gold labels to freeze. {advice}")
    card = describe(gold, description)
    names = {pseudonym(project, pk): person.name for pk, person in gold.annotators.items()}

    _discard(GoldSet.objects.filter(project=project, lease_until__lt=timezone.now()))
    made = GoldSet.objects.create(project=project, name=name, lease_until=leases.lease_end())
    draft = GoldSet.objects.filter(pk=made.pk, lease_until__isnull=False)
    try:
        with leases.heartbeat(draft):
            sha256 = _copy(gold, made, progress)
        with db.locked(project.pk):
            check_name(project, name)
            if draft.filter(withdrawn__isnull=False).exists():
                raise InputError(_PURGED_MEANWHILE)
            if made.rows.count() != gold.size:
                raise InputError("Freezing stalled for so long that it was rolled back. Freeze the set again.")
            texts = {"card": msgspec.json.encode(card).decode(), "names": msgspec.json.encode(names).decode()}
            draft.update(lease_until=None, sha256=sha256, **texts)
            activity.record(project, user, f"Froze the gold set {name}, with {gold.size:,} labels.")
    finally:
        _discard(draft)
    return find(project, name)


def _copy(gold: Gold, gold_set: GoldSet, progress: Callable[[str], None]) -> str:
    digest, encode = hashlib.sha256(), msgspec.json.Encoder().encode
    for chunk in db.chunks(enumerate(gold.by_item()), _ROWS_A_WRITE):
        rows = []
        for position, (item, row) in chunk:
            line = encode(row)
            digest.update(line + b"\n")
            rows.append((gold_set.pk, position, item, row["criterion"], str(row["label"]), line.decode()))
        with db.locked(gold.project.pk):
            if Item.stored.filter(pk__in={row[2] for row in rows}, purged__gt=0).exists():
                raise InputError(_PURGED_MEANWHILE)
            bulk.insert(GoldRow, _COLUMNS, rows)
        progress(f"Froze {chunk[-1][0] + 1:,} of {gold.size:,} labels")
    return digest.hexdigest()


def _discard(drafts: QuerySet[GoldSet]) -> None:
    for draft in drafts.all():
        while pks := list(draft.rows.values_list("pk", flat=True)[: db.CHUNK]):
            GoldRow.objects.filter(pk__in=pks).delete()
        draft.delete()


def start_freezing(project: Project, name: str, filters: Filters, user: User, description: str) -> Job:
    check_name(project, name)
    chosen = msgspec.to_builtins(filters)
    return jobs.start(project, freeze_job, key=name, filters=chosen, user=user.pk, description=description)


def freeze_job(job: Job) -> None:
    if job.attempts > 1 and frozen(job.project).filter(name=job.key, created__gte=job.created).exists():
        return
    filters = msgspec.convert(job.arguments["filters"], Filters)
    user = User.objects.filter(pk=job.arguments["user"]).first()
    freeze(job.project, job.key, filters, user, job.arguments["description"], lambda text: jobs.tell(job, text))


def withdraw(gold_set: GoldSet, reason: str, user: User | None = None) -> None:
    """For good. The set keeps its name, hash and card, so that whoever cited it can learn what became of it."""
    if not (reason := _plain(reason, "reason")):
        raise InputError("Say why the set is withdrawn, for those who have used it.")
    with db.locked(gold_set.project_id) as project:
        standing = GoldSet.objects.filter(pk=gold_set.pk, withdrawn=None)
        if standing.update(withdrawn=timezone.now(), reason=reason) and not gold_set.lease_until:
            activity.record(project, user, f"Withdrew the gold set {gold_set.name}.")
    gold_set.refresh_from_db()


def erase(project: Project, item_ids: Sequence[int], reason: str, user: User | None = None) -> list[str]:
    """Removes the copies of a chunk of items' texts, and withdraws the sets that held them. Returns their names."""
    rows = GoldRow.objects.filter(item__in=item_ids)
    with db.locked(project.pk):
        holders = list(GoldSet.objects.filter(project=project, withdrawn=None, pk__in=rows.values("gold_set")))
        for gold_set in holders:
            withdraw(gold_set, reason, user)
        rows.exclude(line="").update(line="")
    return [gold_set.name for gold_set in holders if not gold_set.lease_until]


class Frozen(Table):
    """A frozen set's rows, or those of one split or some criteria. Nothing here reads today's labels or settings."""

    def __init__(self, gold_set: GoldSet, filters: Filters = Filters(), *, named: bool = False) -> None:  # noqa: B008
        if gold_set.withdrawn:
            raise InputError(
                f"The gold set {gold_set.name} was withdrawn on {gold_set.withdrawn:%Y-%m-%d}: "
                f"{gold_set.reason.rstrip('.')}. Freeze a new one."
            )
        filters.check()
        if filters.batch or filters.categories or filters.min_agreement or filters.min_annotators:
            raise InputError(
                "A frozen set can be narrowed only by criterion and split. For other filters, freeze anew."
            )
        card = card_of(gold_set)
        check_names("criterion", filters.criteria, [entry.rubric.name for entry in card.criteria])
        self._set, self._filters, self._size, self.columns = gold_set, filters, card.size, card.columns
        self._names = msgspec.json.decode(gold_set.names) if named else None
        self.rubrics = [e.rubric for e in card.criteria if not filters.criteria or e.rubric.name in filters.criteria]
        self.title = "-".join(filter(None, [gold_set.project.slug, gold_set.name, filters.split]))

    def _lines(self) -> Iterator[list[str]]:
        for start in range(0, self._size, ITEMS_A_READ):
            rows = self._set.rows.filter(position__range=(start, start + ITEMS_A_READ - 1)).order_by("position")
            lines = list(rows.values_list("line", flat=True))
            if not lines or not all(lines):
                raise InputError(f"The gold set {self._set.name} was withdrawn while it was being read.")
            yield lines

    def __iter__(self) -> Iterator[Row]:
        criteria = {rubric.name for rubric in self.rubrics}
        for lines in self._lines():
            for row in map(msgspec.json.decode, lines):
                if row["criterion"] in criteria and self._filters.split in ("", row["split"]):
                    for vote in row["votes"] if self._names else ():
                        vote["annotator"] = self._names[vote["annotator"]]  # type: ignore[index]
                    yield row

    def jsonl(self) -> Iterator[bytes]:
        if self._names or self._filters.criteria or self._filters.split:
            return super().jsonl()
        return (("\n".join(lines) + "\n").encode() for lines in self._lines())
