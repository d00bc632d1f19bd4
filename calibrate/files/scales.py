"""Working out each criterion's scale from the values that an import holds."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from annotations.criteria import ordered_scale
from annotations.errors import InputError, quoted
from annotations.models import Criterion, Intake, Project
from annotations.scales import MAX_VALUES, PAIR, PASS_FAIL, Kind, Scale
from calibrate.criteria import check_rescale, is_placeholder
from calibrate.files import records
from calibrate.files.records import DEFAULT_CRITERION, LabelRecord, Place, VerdictRecord, is_whole

MAX_CRITERIA = 100
UNPARSED = "-1"
"""What several tools write in place of a score that they could not read."""
_NON_ANSWERS = {"error", "$error$", "unparsed", "null", "nan", "n/a", "#n/a"}


@dataclass
class _Seen:
    name: str = ""
    values: dict[str, tuple[Place, str]] = field(default_factory=dict)  # Where, and in which column, first seen.
    points: set[str] = field(default_factory=set)  # Whole numbers that were given a probability.

    def error(self, value: str, cause: str) -> InputError:
        place, column = self.values[value]
        return place.error(column, f"{quoted(value)} {cause}")


@dataclass
class Plan:
    """A criterion as it will be once the import is published, and each file spelling's stored value."""

    criterion: Criterion
    spellings: dict[str, str | None]


class Survey:
    def __init__(self) -> None:
        self._seen: dict[str, _Seen] = defaultdict(_Seen)

    def note(self, record: VerdictRecord | LabelRecord) -> None:
        seen = self._seen[record.criterion.casefold()]
        if not seen.name:
            seen.name = record.criterion
            if len(self._seen) > MAX_CRITERIA:
                raise record.place.error("criterion", f"an import may name {MAX_CRITERIA} criteria; this is one more.")
        is_verdict = isinstance(record, VerdictRecord)
        if record.value is not None and (record.value not in seen.values or not is_verdict):
            if len(seen.values) > 10 * MAX_VALUES:
                raise record.place.error(None, f"a criterion may have {MAX_VALUES} values, and this one has far more.")
            if seen.values.get(record.value, (None, ""))[1] != "label":
                seen.values[record.value] = (record.place, "verdict" if is_verdict else "label")
        if isinstance(record, VerdictRecord) and record.probabilities and record.value and is_whole(record.value):
            seen.points.update(filter(is_whole, record.probabilities.keys() - seen.points))

    def plan(self, project: Project, intake: Intake, pairs: bool, given: Scale | None) -> dict[str, Plan]:
        """By folded criterion name. New criteria are staged; changes to existing ones are left unsaved."""
        if pairs and given:
            raise InputError("Pairs are always judged a, b or tie. Leave the scale out.")
        existing = {criterion.name.casefold(): criterion for criterion in Criterion.objects.filter(project=project)}
        if not self._seen and (not existing or (given and list(existing) == [DEFAULT_CRITERION])):
            self._seen[DEFAULT_CRITERION].name = DEFAULT_CRITERION
        plans = {}
        for folded, seen in self._seen.items():
            criterion = existing.get(folded) or Criterion(project=project, intake=intake, name=seen.name)
            scale, criterion.declared = (PAIR, criterion.declared) if pairs else _scale(criterion, seen, given)
            criterion.kind, criterion.values = scale.kind, list(scale.values)
            plans[folded] = Plan(criterion, _spellings(criterion, seen))
            if criterion.pk is None:
                criterion.save()
        return plans


def _scale(criterion: Criterion, seen: _Seen, given: Scale | None) -> tuple[Scale, bool]:
    """The scale, and whether a lead declared it."""
    known = criterion.scale if criterion.pk and not is_placeholder(criterion) else None
    if given and _applies(given, known, seen):
        if known and known != given and criterion.declared:
            raise InputError(
                f"{quoted(criterion.name)} is on the scale {known}. Leave the scale out, or change it first."
            )
        if known:
            check_rescale(criterion, given)
        return given, True
    if known and (criterion.declared or known.kind == Kind.PASS_FAIL):
        return known, criterion.declared
    inferred = _infer(seen, known)
    if known:
        check_rescale(criterion, inferred)
    return inferred, False


def _applies(given: Scale, known: Scale | None, seen: _Seen) -> bool:
    """One file can hold numbers for some criteria and words for others. A given scale is for those that it suits."""
    if not seen.values:
        return known is None or known.kind == given.kind
    if given.is_ordered:
        return any(map(is_whole, seen.values))
    return any(value.casefold() in _folded(given) for value in seen.values) and not (
        given != PASS_FAIL and seen.values.keys() <= set(PASS_FAIL.values) and known == PASS_FAIL
    )


def _infer(seen: _Seen, known: Scale | None) -> Scale:
    values = [*(known.values if known else ()), *seen.values]
    if known.is_ordered if known else any(map(is_whole, values)):
        points = {int(value) for value in (*values, *seen.points) if is_whole(value)}
        if (
            UNPARSED in seen.values
            and min(points) == -1
            and max(points) > 1
            and not (known and UNPARSED in known.index)
        ):
            raise seen.error(UNPARSED, "could be a score or mean unparsed. Give the scale, such as 1-10, to settle it.")
        if not 2 <= max(points) - min(points) + 1 <= MAX_VALUES:
            raise seen.error(str(max(points, key=lambda point: (str(point) in seen.values, abs(point)))), _NO_RANGE)
        return ordered_scale(min(points), max(points))
    if not values or (not known and set(values) & set(PASS_FAIL.values)):
        return PASS_FAIL
    for value in seen.values:
        if re.fullmatch(r"-?\d*[.,]\d+", value):
            raise seen.error(value, "is not a whole number. Multiply the scores so that they are, or round them.")
        if value.casefold() in _NON_ANSWERS:
            raise seen.error(value, "looks like a missing answer. Leave it empty, or list it in the scale.")
    categories = sorted({value.casefold(): value for value in reversed(values)}.values(), key=str.casefold)
    if len(categories) > MAX_VALUES:
        raise seen.error(values[-1], f"is one of more than {MAX_VALUES} categories, which is the limit.")
    return Scale(Kind.CATEGORIES, tuple(categories))


_NO_RANGE = f"does not give a scale of 2 to {MAX_VALUES} points. Give the scale, such as 1-5, or correct the value."


def _folded(scale: Scale) -> dict[str, str]:
    return {str(records.value(value)).casefold(): value for value in scale.values}


def _spellings(criterion: Criterion, seen: _Seen) -> dict[str, str | None]:
    scale = criterion.scale
    spellings: dict[str, str | None] = dict(_folded(scale))
    for value, (_, column) in seen.values.items():
        if value.casefold() in spellings:
            continue
        if value == UNPARSED and column == "verdict" and scale.is_ordered:
            spellings[value] = None
        elif scale == PAIR:
            raise seen.error(value, "is not a, b or tie. Name the response, or leave an unparsed verdict empty.")
        else:
            other = "" if criterion.declared or scale.is_ordered else " For categories, list them all as the scale."
            cause = f"is not on the scale of {quoted(criterion.name)} ({scale})."
            raise seen.error(value, f"{cause} Correct it, or leave an unparsed verdict empty.{other}")
    return spellings
