"""Rows that repeat what a project holds in another form, and would count twice if they were added."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from annotations import bulk, human_labels
from annotations.errors import quoted
from annotations.models import Batch, Intake, Item, Label
from calibrate.files import records
from calibrate.files.records import ItemRecord, LabelRecord
from calibrate.files.scales import Plan


def check_exported(batch: Batch, named: bool, items: Iterable[tuple[ItemRecord, int]]) -> None:
    """Refuses items, given with their digests, that were exported from elsewhere in the project.

    `named` says that the lead chose the batch, which allows a copy of one other batch.
    """
    exported = defaultdict[str, dict[tuple[str, int], ItemRecord]](dict)
    for record, digest in items:
        if record.origin and (record.id != record.origin[1] or not (named or record.origin[0] == batch.name)):
            exported[record.origin[0]][record.origin[1], digest] = record
    for home in Batch.objects.filter(project=batch.project_id, name__in=exported) if exported else ():
        theirs = exported[home.name]
        stored = Item.stored.filter(bulk.among("key", {key for key, _ in theirs}), batch=bulk.unseen(home.pk))
        if found := set(stored.values_list("key", "digest")) & theirs.keys():
            raise next(record for known, record in theirs.items() if known in found).place.error(
                "batch",
                f"this item is in batch {quoted(home.name)} already, and would be added again. Name that batch, with "
                f"--batch {quoted(home.name)}. If the file spans several batches, export and import one at a time.",
            )


def check_extended(batch: Batch, intake: Intake, new: Iterable[ItemRecord]) -> None:
    """Refuses items whose ids are made from their texts, and are new only for a reference or context added since."""
    plainer = {}
    for record in new:
        if record.id == records.item_id(record.texts, record.models):
            for gone in (["reference"], ["context"], ["reference", "context"]):
                plainer[records.item_id(replace(record.texts, **dict.fromkeys(gone, "")), record.models)] = record
            plainer.pop(record.id, None)
    stored = Item.stored.filter(bulk.among("key", plainer), batch=bulk.unseen(batch.pk)).exclude(intake=intake)
    if plainer and (again := [plainer[key].place for key in stored.values_list("key", flat=True)]):
        raise min(again, key=lambda place: place.line).error(
            None,
            f"batch {quoted(batch.name)} has this item already, but without its reference or context, and labels must "
            "stay with what was labelled. Leave the added column aside with --map ignore=COLUMN, or name a new batch.",
        )


def unlabelled(
    histories: Sequence[list[LabelRecord]], ids: dict[str, int], plans: dict[str, Plan]
) -> list[list[LabelRecord]]:
    """The gold labels whose items have no one else's. Any other must be what people have settled on."""
    stored = Label.stored.filter(bulk.among("item", ids.values()), current=True, annotator__set_aside=False)
    given, by_people = defaultdict(list), set()
    for item, criterion, value, source, name, user in stored.values_list(
        "item", "criterion", "value", "source", "annotator__name", "annotator__user"
    ):
        given[item, criterion].append((value, source))
        if user or name != histories[0][-1].annotator:
            by_people.add((item, criterion))
    kept = []
    for history in histories:
        last = history[-1]
        plan = plans[last.criterion.casefold()]
        if (key := (ids[last.item_id], plan.criterion.pk)) not in by_people:
            kept.append(history)
            continue
        settled = human_labels.settle(plan.criterion.scale, sorted(given[key])).value
        if settled != plan.spellings[last.value.casefold()]:
            raise last.place.error(
                last.column,
                f"the gold label of {quoted(last.item_id)} is {quoted(last.value)}, but people in this project "
                f"{f'settled on {quoted(settled)}' if settled else 'are split'}. To change it, a lead corrects the "
                "label on the item's page. If the export is out of date, export again.",
            )
    return kept
