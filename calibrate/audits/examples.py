"""Items as an audit shows them: a line of the prompt, and who said what."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from annotations import human_labels
from annotations.models import Criterion, Item
from annotations.texts import Text, plain, turn_text, turns
from judges.models import Judge, Summary, Verdict

if TYPE_CHECKING:
    from calibrate.audits.comparison import Comparison

_EXCERPT = 240
_SWAPPED = "(The judge saw response b as A.) "


class Shown(NamedTuple):
    item: Item
    prompt: str
    label: str | None
    verdicts: list[str | None]
    reason: str  # The last judge's.

    @property
    def row(self) -> dict[str, object]:
        said = {"verdict": self.verdicts[-1], "label": self.label, "reason": self.reason}
        return {"item": self.item.pk, "id": self.item.key, "prompt": self.prompt} | said


def shown(item_ids: Sequence[int], criterion: Criterion, judges: Sequence[Judge]) -> list[Shown]:
    """In the order given, without the items whose texts have been erased."""
    items = Item.objects.filter(pk__in=item_ids, purged=0).select_related("content").in_bulk()
    said = human_labels.by_item(criterion, human_labels.current_labels(criterion).filter(item__in=item_ids))
    summaries = Summary.objects.filter(item__in=item_ids, criterion=criterion, judge__in=judges)
    verdicts = {(item, judge): value for item, judge, value in summaries.values_list("item", "judge", "value")}
    cast = Verdict.objects.filter(item__in=item_ids, criterion=criterion, judge__in=judges[-1].voters).exclude(
        rationale=""
    )
    reasons = {  # One given in the order ab comes last, and wins.
        (item, value): _SWAPPED * (order == "ba") + text
        for item, value, order, text in cast.order_by("-order").values_list("item", "value", "order", "rationale")
    }
    return [
        Shown(
            items[pk],
            _question(items[pk].content.texts.prompt)[:_EXCERPT],
            said[pk].value if pk in said else None,
            [verdicts.get((pk, judge.pk)) for judge in judges],
            reasons.get((pk, verdicts.get((pk, judges[-1].pk))), ""),
        )
        for pk in item_ids
        if pk in items
    ]


def _question(prompt: Text) -> str:
    asked = () if isinstance(prompt, str) else (turn_text(turn) for turn in turns(prompt) if turn.role == "user")
    return next(iter(asked), plain(prompt))


def changes(
    compared: "Comparison", criterion: Criterion, judges: Sequence[Judge]
) -> list[tuple[str, int, list[Shown]]]:
    """The items that the second judge fixed, and those that it broke."""
    kinds = {"fixed": compared.fixed, "broken": compared.broken}
    return [(kind, changed.count, shown(changed.items, criterion, judges)) for kind, changed in kinds.items()]
