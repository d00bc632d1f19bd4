"""Writing records under an unpublished intake, out of sight, and checking them against what is stored."""

import json
from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec
from django.db import connection, transaction
from django.utils import timezone

from annotations import bulk, db
from annotations.errors import quoted
from annotations.models import Annotator, Batch, Content, Intake, Item, Label, Project
from annotations.scales import PASS_FAIL
from annotations.texts import plain
from annotations.writer import Writer
from calibrate.files import records, repeats
from calibrate.files.records import ItemRecord, LabelRecord, VerdictRecord
from calibrate.files.scales import Plan
from judges.models import Judge, Verdict, Version

_ITEM_COLUMNS = "key digest category model_a model_b question length_a length_b u v batch_id intake_id".split()  # noqa: SIM905
_VERDICT_KEY = ["item_id", "judge_id", "criterion_id", "order", "sample"]
_VERDICT_COLUMNS = [*_VERDICT_KEY, "value", "score_a", "score_b", "probabilities", "rationale", "cost_usd"]
_LABEL_COLUMNS = ["item_id", "criterion_id", "annotator_id", "value", "seconds", "current"]
_REMEMBERED = 200_000
"""How many new items' ids an import holds in memory. Those of any more are looked up."""
_SAMPLED = 20
"""How many of a chunk's new items are checked for being old ones with a column added."""
_encode = msgspec.json.Encoder(order="sorted").encode


def _digest(content: Any) -> int:
    return int.from_bytes(records.digest(content), signed=True)


class _NewItem(NamedTuple):
    record: ItemRecord
    row: tuple[Any, ...]
    body: str


class Stage:
    """`items` and `verdicts` make rows, and leave it to `writer` to compare them with those stored and add the new."""

    def __init__(self, project: Project, batch: Batch, intake: Intake, writer: Writer, *, named: bool = False) -> None:
        """`named` says that the lead chose the batch."""
        self.project, self.batch, self.intake, self.writer, self._named = project, batch, intake, writer, named
        self._items = Item.stored.filter(batch=bulk.unseen(batch.pk))
        self._keyed = blake2b(key=project.seed.encode(), digest_size=12)
        self.pairs = project.pairs
        self.counts: Counter[str] = Counter()
        self.extra_fields: dict[str, None] = {}
        self.borrowed: dict[tuple[str, str], str] = {}  # By file and column, the options that would say whose it is.
        self.judges = {judge.name: judge for judge in Judge.objects.filter(project=project)}
        self._not_ours = set(Version.objects.filter(judge__project=project).values_list("judge", flat=True))
        self._not_ours |= {judge.pk for judge in self.judges.values() if judge.members}
        self._new: dict[str, int] = {}
        self._unjudged: set[int] = set()  # Those of them that have no verdict yet.
        self._purged: set[int] = set()
        self._people: dict[str, int] = {}
        self._replaced: list[int] = []
        self._replacements: list[tuple[Any, ...]] = []

    def _random_pair(self, key: str) -> tuple[float, float]:
        """The item's permanent u and v. The project's secret seed keys them, so no id or order can steer them."""
        keyed = self._keyed.copy()
        keyed.update(_encode([self.batch.name, key]))
        u, v = divmod(int.from_bytes(keyed.digest()), 2**48)
        return u / 2**48, v / 2**48

    def items(self, chunk: list[ItemRecord]) -> None:
        made, owners = [], (self.batch.pk, self.intake.pk)
        for record in chunk:
            texts = record.texts
            self._check_shape(record)
            digest = _digest([texts.prompt, texts.responses, texts.passages, texts.reference])
            identity = (record.id, digest, record.category, *record.models, _digest(texts.group or texts.prompt))
            lengths = (len(plain(texts.responses[0])), len(plain(texts.responses[1])) if self.pairs else None)
            made.append(_NewItem(record, (*identity, *lengths, *self._random_pair(record.id), *owners), texts.dump()))
        self.writer.submit(self._store_items, made)

    def _store_items(self, made: list[_NewItem]) -> None:
        repeats.check_exported(self.batch, self._named, ((new.record, new.row[1]) for new in made if new.record.origin))
        keys = {item.record.id for item in made}
        if self.batch.intake_id == self.intake.pk and len(self._new) < _REMEMBERED:
            keys = {key for key in keys if key in self._new}
        stored = self._items.filter(bulk.among("key", keys)).values_list(*_ITEM_COLUMNS[:6]) if keys else []
        known = {row[0]: row for row in stored}
        rows, bodies = [], []
        for record, row, body in made:
            if record.id in known:
                self._check_same(record, known[record.id][:6], row[:6])
                continue
            known[record.id] = row
            rows.append(row)
            bodies.append(body)
            if record.texts.extra:
                self.extra_fields.update(dict.fromkeys(record.texts.extra))
        if self.batch.intake_id != self.intake.pk:
            added = {row[0] for row in rows[:_SAMPLED]}
            repeats.check_extended(self.batch, self.intake, (new.record for new in made if new.record.id in added))
        with transaction.atomic():
            bulk.insert(Item, _ITEM_COLUMNS, rows)
            newest = Item.stored.filter(intake=bulk.unseen(self.intake.pk)).order_by("-pk")[: len(rows)]
            ids = sorted(newest.values_list("pk", flat=True))
            bulk.insert(Content, ["item_id", "body"], zip(ids, bodies, strict=True))
        if len(self._new) < _REMEMBERED:
            self._new.update(zip((row[0] for row in rows), ids, strict=True))
            self._unjudged.update(ids)
        self.counts.update(items=len(rows), known_items=len(made) - len(rows))

    def _check_shape(self, record: ItemRecord) -> None:
        pair = len(record.texts.responses) == 2
        if self.pairs not in (None, pair):
            shapes = ("one response", "a pair of responses")
            cause = f"this item has {shapes[pair]}, but the project's have {shapes[not pair]}."
            raise record.place.error(None, f"{cause} Import it into a project of its own.")
        self.pairs = pair

    def _check_same(self, record: ItemRecord, before: Sequence[Any], after: Sequence[Any]) -> None:
        for what, old, new in zip(("id", "text", "category", "model", "model", "group"), before, after, strict=True):
            if old != new:
                raise record.place.error(
                    "id",
                    f"batch {quoted(self.batch.name)} already has an item {quoted(record.id)} with a different {what}, "
                    "and labels must stay with what was labelled. Give it a new id, or name a new batch. "
                    "To have ids made from the texts, use --map ignore=id.",
                )

    def _item_ids(self, chunk: Sequence[VerdictRecord | LabelRecord]) -> dict[str, int]:
        keys = {record.item_id for record in chunk}
        ids, self._purged = {key: self._new[key] for key in keys if key in self._new}, set()
        if others := keys - ids.keys():
            for key, pk, purged in self._items.filter(bulk.among("key", others)).values_list("key", "pk", "purged"):
                ids[key] = pk
                self._purged.update([pk] if purged else [])
        if len(ids) < len(keys):
            lost = next(record for record in chunk if record.item_id not in ids)
            other = Batch.objects.filter(project=self.project, items__key=lost.item_id).first()
            advice = "Import its items file too or, if these rows are the items, map their prompt and response."
            advice = f"Batch {quoted(other.name)} has: name that batch." if other else advice
            cause = f"batch {quoted(self.batch.name)} has no item {quoted(lost.item_id)}."
            raise lost.place.error("item_id", f"{cause} {advice}")
        return ids

    def _judge(self, record: VerdictRecord) -> int:
        if record.judge not in self.judges:
            self.judges[record.judge] = Judge.stored.create(project=self.project, intake=self.intake, name=record.judge)
        if self.judges[record.judge].pk in self._not_ours:
            cause = f"{quoted(record.judge)} names a panel, or a judge that Calibrate runs."
            raise record.place.error("judge", f"{cause} Give this judge another name.")
        return self.judges[record.judge].pk

    def verdicts(self, chunk: list[VerdictRecord], plans: dict[str, Plan]) -> None:
        ids, made, intake = self._item_ids(chunk), [], self.intake.pk
        sources: dict[tuple[str, str], tuple[int, Plan]] = {}
        for record in chunk:
            if (names := (record.judge, record.criterion)) not in sources:
                sources[names] = (self._judge(record), plans[record.criterion.casefold()])
            judge, plan = sources[names]
            order = (record.order or "ab") if self.pairs else ""
            key = (ids[record.item_id], judge, plan.criterion.id, order, record.sample)
            value = record.value and plan.spellings[record.value.casefold()]
            rationale = record.rationale.replace("\0", "\N{REPLACEMENT CHARACTER}")
            said = (value, record.score_a, record.score_b, _probabilities(record, plan))
            digest = _digest((*said, rationale))
            rest = (*said, "" if key[0] in self._purged else rationale, record.cost_usd, digest, intake)
            made.append((record, key, rest))
        self.writer.submit(self._store_verdicts, made)

    def _store_verdicts(self, made: list[tuple[VerdictRecord, tuple[Any, ...], tuple[Any, ...]]]) -> None:
        items, judges = ({key[part] for _, key, _ in made} for part in (0, 1))
        judged = items - self._unjudged
        self._unjudged -= items
        stored = Verdict.stored.filter(bulk.among("item", judged), bulk.sifted("judge", judges))
        known = {row[:-1]: row[-1] for row in stored.values_list(*_VERDICT_KEY, "digest")} if judged else {}
        rows, unparsed = [], 0
        for record, key, rest in made:
            if key not in known:
                known[key] = rest[-2]
                rows.append(key + rest)
                unparsed += rest[0] is None
            elif known[key] != rest[-2]:
                raise record.place.error(
                    record.column,
                    f"{quoted(record.judge)} already has a different verdict or rationale on {quoted(record.item_id)} "
                    "with the same order and sample. Number repeated votes in a sample column, or give a changed judge "
                    "a new name.",
                )
        with transaction.atomic():
            bulk.insert(Verdict, [*_VERDICT_COLUMNS, "digest", "intake_id"], rows)
        self.counts.update(verdicts=len(rows), known_verdicts=len(made) - len(rows), unparsed=unparsed)

    def labels(self, histories: list[list[LabelRecord]], plans: dict[str, Plan], source: str) -> None:
        """Each history is one person's labels of one item and criterion, in file order; the last one counts."""
        ids = self._item_ids([history[0] for history in histories])
        if histories[0][-1].gold:
            count, histories = len(histories), repeats.unlabelled(histories, ids, plans)
            self.counts["known_labels"] += count - len(histories)
        stored = Label.stored.filter(bulk.among("item", ids.values()), current=True)
        known = {row[:3]: row[3:] for row in stored.values_list(*_LABEL_COLUMNS[:3], "pk", "value", "source")}
        rows = []
        for history in histories:
            last = history[-1]
            plan = plans[last.criterion.casefold()]
            key = (ids[last.item_id], plan.criterion.pk, self._annotator(last.annotator))
            versions = [(*key, plan.spellings[r.value.casefold()], r.seconds, r is last) for r in history]
            if key not in known:
                rows += versions
                self.counts["labels"] += 1
                continue
            pk, value, old_source = known[key]
            same = value == versions[-1][3]
            if same and source in (old_source, Label.Source.CHOSEN):
                self.counts["known_labels"] += 1
            elif not same and (options := self.borrowed.get((last.place.file, last.column))):
                cause = f"this would replace a label by {quoted(last.annotator)}, {records.UNCONFIRMED_NAME}."
                raise last.place.error(last.column, f"{cause} Say whose labels these are: {options}.")
            else:
                self._replaced.append(pk)
                self._replacements.append((*key, value, None, True) if same else versions[-1])
                self.counts["changed_labels"] += 1
        with transaction.atomic():
            self._insert_labels(rows, source)

    def _annotator(self, name: str) -> int:
        if name not in self._people:
            self._people[name] = Annotator.objects.get_or_create(project=self.project, name=name, user=None)[0].pk
        return self._people[name]

    def replace_labels(self, source: str) -> None:
        """Changed labels cannot be staged beside the ones that they replace, so this is part of publishing."""
        for pks in db.chunks(self._replaced):
            Label.stored.filter(bulk.among("pk", pks)).update(current=False)
        self._insert_labels(self._replacements, source)

    def _insert_labels(self, rows: list[tuple[Any, ...]], source: str) -> None:
        shared = (str(source), self.intake.pk, connection.ops.adapt_datetimefield_value(timezone.now()))
        bulk.insert(Label, [*_LABEL_COLUMNS, "source", "intake_id", "created"], ((*row, *shared) for row in rows))


def _probabilities(record: VerdictRecord, plan: Plan) -> str | None:
    """As JSON, over the values of the scale. On pass/fail, one probability implies the other."""
    if not record.probabilities:
        return None
    chances: dict[str, float] = {}
    for spelled, chance in record.probabilities.items():
        if value := plan.spellings.get(spelled.casefold()):
            chances[value] = chances.get(value, 0) + chance
    if len(record.probabilities) == len(chances) == 1 and plan.criterion.kind == PASS_FAIL.kind:
        chances = dict.fromkeys(PASS_FAIL.values, max(0.0, 1 - sum(chances.values()))) | chances
    return json.dumps(chances, sort_keys=True) if chances else None
