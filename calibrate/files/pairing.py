"""Turning several models' responses to one prompt into every pair of them."""

from collections.abc import Iterable, Iterator
from itertools import combinations

from msgspec.structs import replace

from annotations.errors import InputError
from calibrate.files import limits, records
from calibrate.files.records import ItemRecord, LabelRecord, Omission, Record, VerdictRecord
from calibrate.files.shelf import Shelf


def expand(singles: Iterable[Record]) -> Iterator[Record]:
    shelf, made = Shelf(ItemRecord), 0
    for record in singles:
        if isinstance(record, ItemRecord):
            texts = record.texts
            if len(texts.responses) == 2:
                raise record.place.error(None, "this item is a pair already. Import it without making pairs.")
            prompt = records.made_id(texts.prompt, texts.context)
            shelf.put(prompt, record, key=records.made_id(record.models, texts.responses))
        elif isinstance(record, VerdictRecord | LabelRecord):
            yield Omission("verdicts and labels on single responses, which say nothing of a pair")
        elif not isinstance(record, records.ScaleHint):
            yield record
    for group in shelf.groups():
        if len(group) > limits.RESPONSES:
            raise group[-1].place.error(None, f"pairs are made of at most {limits.RESPONSES} responses to a prompt.")
        group.sort(key=lambda item: (item.models, records.made_id(item.texts.responses)))
        rivals = [(a, b) for a, b in combinations(group, 2) if a.models != b.models or not a.models[0]]
        for a, b in rivals:
            texts = replace(a.texts, responses=a.texts.responses + b.texts.responses, extra={})
            models = (a.models[0], b.models[0])
            yield ItemRecord(a.place, records.item_id(texts, models), texts, models, a.category)
        made += len(rivals)
        if not rivals:
            yield Omission("prompts that only one model answered")
    if shelf.puts and not made:
        raise InputError("No prompt has responses from two models, so there is nothing to pair. Check the mapping.")
