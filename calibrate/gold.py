"""The gold labels: what people settled on, beside the item that they saw. No verdict is ever among them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from annotations import bulk, db, human_labels, projects
from annotations.errors import InputError, quoted
from annotations.human_labels import HumanLabel
from annotations.models import Annotator, Batch, Criterion, Item, Label, Project, Task
from annotations.models.items import SPLITS, split_of
from annotations.texts import Texts
from calibrate import consistent

LABEL_FIELDS = ["batch", "split", "criterion", "label", "annotators", "agreement", "ruled", "votes"]
LEFT_OUT = {"disputed": "on which people are split", "flagged": "flagged for a lead"}
LEFT_OUT |= {"filtered": "with too little agreement", "purged": "purged"}
ITEMS_A_READ = 200

Row = dict[str, Any]


class Filters(msgspec.Struct, frozen=True):
    """Which gold labels to take. An empty field takes them all."""

    batch: str = ""
    criteria: Sequence[str] = ()
    categories: Sequence[str] = ()
    min_agreement: float = 0.0
    min_annotators: int = 0
    split: str = ""

    def check(self) -> None:
        if not 0 <= self.min_agreement <= 1:
            raise InputError("The least agreement is a share from 0 to 1, such as 0.66 for two people in three.")
        if not 0 <= self.min_annotators <= 1000:
            raise InputError("The least number of annotators must be from 0 to 1,000.")
        if self.split not in ("", *SPLITS):
            raise InputError(f"{quoted(self.split)} is not a split. Use {' or '.join(SPLITS)}.")

    def admit(self, label: HumanLabel) -> bool:
        # The margin lets 0.67 mean two people in three.
        enough = self.min_agreement if self.min_agreement == 1 else self.min_agreement - 0.005
        return len(label.votes) >= self.min_annotators and (agreement(label) or 0) >= enough


class Rubric(msgspec.Struct, frozen=True):
    """A criterion as an export needs it."""

    name: str
    kind: str
    values: list[str]
    question: str
    levels: list[tuple[str, str]]

    @classmethod
    def of(cls, criterion: Criterion) -> "Rubric":
        return cls(criterion.name, criterion.kind, criterion.values, criterion.question, criterion.described_levels)


class Table:
    """Rows that can be exported."""

    title: str  # The download's name, without its ending.
    noun = "gold labels"
    columns: list[str]
    rubrics: list[Rubric]

    @cached_property
    def unfit(self) -> Counter[str]:
        """The rows that a format could not express, by cause. Its writer counts them."""
        return Counter()

    def __iter__(self) -> Iterator[Row]:
        raise NotImplementedError

    def jsonl(self) -> Iterator[bytes]:
        return map(msgspec.json.Encoder().encode_lines, db.chunks(self, ITEMS_A_READ))


class ItemFields:
    """Items as the first columns of a table whose other columns are `own`."""

    def __init__(self, project: Project, own: list[str]) -> None:
        sides = ("_a", "_b") if project.pairs else ("",)
        self._responses, self._models = ([f"{field}{side}" for side in sides] for field in ("response", "model"))
        fixed = ["id", "prompt", *self._responses, *self._models, "context", "reference", "category", "group"]
        self._batches = dict(Batch.objects.filter(project=project).values_list("pk", "name"))
        self._reserved, self._extra = {*fixed, *own}, set(project.extra_fields)
        self._others = list(map(self._column, project.extra_fields))
        self.columns = [*fixed, *self._others, *own]

    def _column(self, extra_field: str) -> str:
        name = extra_field
        while name in self._reserved or (name != extra_field and name in self._extra):
            name = f"item_{name}"
        return name

    def read(self, item_ids: Iterable[int]) -> Iterator[tuple[int, Row]]:
        """The ids must ascend. Absent fields are empty texts: loaders take a column's type from its first rows."""
        absent = dict.fromkeys(self._others, "")
        for chunk in db.chunks(item_ids, ITEMS_A_READ):
            items = Item.stored.filter(bulk.among("pk", chunk)).order_by("pk")
            for pk, key, batch, question, category, body, *models in items.values_list(
                "pk", "key", "batch", "question", "category", "content__body", "model_a", "model_b"
            ):
                texts = Texts.load(body)
                row: Row = {"id": key, "prompt": texts.prompt}
                row.update(zip(self._responses, texts.responses, strict=False))
                row.update(zip(self._models, models, strict=False))
                row.update(context=texts.context, reference=texts.reference, category=category, group=texts.group)
                row.update(absent)
                row.update((self._column(name), value) for name, value in texts.extra.items())
                row.update(batch=self._batches[batch], split=split_of(question))
                yield pk, row


class Origin(NamedTuple):
    """What the data card needs of a labelled item."""

    category: str
    question: int
    turn: int | None
    claim: int | None


class Said(NamedTuple):
    """One criterion's labels, by item."""

    criterion: Criterion
    labelled: dict[int, HumanLabel]  # Also those that are disputed, or short of the agreement asked for.
    gold: dict[int, HumanLabel]
    votes: dict[int, list[tuple[int, str]]]  # Annotator and value.


def agreement(label: HumanLabel) -> float | None:
    """The share of its annotators who gave the item this label. A ruling may have had no labels before it."""
    return round(label.votes.count(label.value) / len(label.votes), 4) if label.votes else None


def pseudonym(project: Project, annotator_id: int) -> str:
    """The same in all of the project's exports. Its secret seed keys it, so that it says nothing of who is meant."""
    return "annotator-" + blake2b(str(annotator_id).encode(), key=project.seed.encode(), digest_size=4).hexdigest()


def chosen_criteria(project: Project, names: Sequence[str]) -> list[Criterion]:
    criteria = list(Criterion.objects.filter(project=project))
    check_names("criterion", names, [criterion.name for criterion in criteria])
    return [criterion for criterion in criteria if not names or criterion.name in names]


def check_names(what: str, asked: Sequence[str], known: Sequence[str]) -> None:
    for name in asked:
        if name not in known:
            raise InputError(f"There is no {what} {quoted(name)}. Choose from: {', '.join(known[:30]) or 'none yet'}.")


class Gold(Table):
    """One row an item and criterion, in order of import, as of now. Disputed labels stay out until they are settled."""

    def __init__(self, project: Project, filters: Filters = Filters(), *, named: bool = False) -> None:  # noqa: B008
        filters.check()
        self.project, self.filters, self.named = project, filters, named
        self.title = f"{project.slug}-gold"
        self.left_out: Counter[str] = Counter()
        self.origins: dict[int, Origin] = {}
        self.versions: Counter[int | None] = Counter()  # Votes, by the version of the guidelines that they saw.
        self._purged: set[int] = set()
        with consistent.reading():
            batch = projects.find_batch(project, filters.batch)
            if filters.categories:
                items = Item.objects.filter(batch__project=project).order_by("category")
                check_names("category", filters.categories, list(items.values_list("category", flat=True).distinct()))
            flags = Task.objects.filter(annotator__project=project, flagged=True, item__standing=Item.Standing.DISPUTED)
            self._flagged = set(flags.values_list("item", flat=True))
            self.said = [self._gather(criterion, batch) for criterion in chosen_criteria(project, filters.criteria)]
            self.annotators = Annotator.objects.filter(project=project).in_bulk()
            self._fields = ItemFields(project, LABEL_FIELDS)
        self.columns = self._fields.columns
        self.rubrics = [Rubric.of(said.criterion) for said in self.said if said.gold]
        self.item_ids = sorted({item for said in self.said for item in said.gold})
        self.size = sum(len(said.gold) for said in self.said)

    def _gather(self, criterion: Criterion, batch: Batch | None) -> Said:
        labels = human_labels.current_labels(criterion, batch)
        everything = human_labels.by_item(criterion, labels)
        self._locate(everything.keys() - self.origins.keys())
        said = Said(criterion, {}, {}, defaultdict(list))
        categories, split, admit = set(self.filters.categories), self.filters.split, cache(self.filters.admit)
        for item, label in everything.items():
            origin = self.origins[item]
            if (categories and origin.category not in categories) or (split and split_of(origin.question) != split):
                continue
            said.labelled[item] = label
            if item in self._purged:
                self.left_out["purged"] += 1
            elif label.disputed or label.value is None:
                self.left_out["disputed"] += 1
            elif item in self._flagged and not label.ruled:
                self.left_out["flagged"] += 1
            elif not admit(label):
                self.left_out["filtered"] += 1
            else:
                said.gold[item] = label
        votes = labels.exclude(source__in=Label.BY_LEAD).values_list("item", "annotator", "value", "rubric")
        for item, annotator, value, version in votes.iterator():
            if item in said.gold:
                self.versions[version] += 1
                said.votes[item].append((annotator, value))
        return said

    def _locate(self, item_ids: set[int]) -> None:
        for chunk in db.chunks(sorted(item_ids)):
            items = Item.stored.filter(bulk.among("pk", chunk))
            for pk, purged, *origin in items.values_list("pk", "purged", *Origin._fields):
                self.origins[pk] = Origin(*origin)
                if purged:
                    self._purged.add(pk)

    def by_item(self) -> Iterator[tuple[int, Row]]:
        """Each row with its item's primary key."""
        shown = {pk: pseudonym(self.project, pk) for pk in self.annotators}
        called = {pk: person.name for pk, person in self.annotators.items()} if self.named else shown
        scales = [said.criterion.scale for said in self.said]
        for pk, fields in self._fields.read(self.item_ids):
            for said, scale in zip(self.said, scales, strict=True):
                if (label := said.gold.get(pk)) and label.value is not None:
                    votes = sorted(said.votes.get(pk, ()), key=lambda vote: shown[vote[0]])
                    settled = {
                        "criterion": said.criterion.name,
                        "label": scale.typed(label.value),
                        "annotators": len(label.votes),
                        "agreement": agreement(label),
                        "ruled": label.ruled,
                        "votes": [{"annotator": called[who], "label": scale.typed(value)} for who, value in votes],
                    }
                    yield pk, fields | settled

    def __iter__(self) -> Iterator[Row]:
        return (row for _, row in self.by_item())
