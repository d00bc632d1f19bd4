"""Working out each criterion's scale from the values that an import holds."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from annotations.criteria import ordered_scale
from annotations.errors import InputError, quoted
from annotations.models import Criterion, Intake, Project
from annotations.scales import MAX_VALUES, PAIR, PASS_FAIL, Kind, Scale
from calibrate.criteria import check_rescale, is_placeholder
from calibrate.files import guessing, mapping, ranges, records
from calibrate.files.mapping import Entry
from calibrate.files.records import DEFAULT_CRITERION, LabelRecord, Mapped, Place, VerdictRecord, is_whole

MAX_CRITERIA = 100
UNPARSED = "-1"
"""What several tools write in place of a score that they could not read."""
_YES_NO = {"y": "yes", "yes": "yes", "n": "no", "no": "no"}
_AS_PASS_FAIL = dict.fromkeys(("1", "y", "yes", "pass"), "pass") | dict.fromkeys(("0", "n", "no", "fail"), "fail")
_NON_ANSWER = re.compile(
    r"[-‐‑‒–—―−_.…?/\s]+|#?n[./ ]*a\.?|\$?error\$?|(parse|api)[_ ]error|timeout|unparsed|null|nan|<na>|#[\w/]+[!?]"
    r"|tb[cd]|to[- ]?do|skip(ped)?|not (yet )?(rated|labell?ed|reviewed|applicable)|un(rated|labell?ed)",
    re.IGNORECASE,
)


def _tallies() -> dict[str, dict[str, int]]:
    return defaultdict(lambda: defaultdict(int))


@dataclass
class _Seen:
    name: str = ""
    values: dict[str, tuple[Place, str]] = field(default_factory=dict)  # Where, and in which column, first seen.
    verdicts: dict[str, dict[str, int]] = field(default_factory=_tallies)  # By column, how often each value came.
    labels: dict[str, dict[str, int]] = field(default_factory=_tallies)
    multiplied: bool = False  # By a factor that names no column.
    points: set[str] = field(default_factory=set)  # Whole numbers that were given a probability.

    @property
    def columns(self) -> dict[str, set[str]]:
        """Each one's values."""
        return {
            name: {*self.verdicts.get(name, ()), *self.labels.get(name, ())} for name in self.verdicts | self.labels
        }

    @property
    def may_be_pass_fail(self) -> bool:
        """Not where a column has fail beside 0, or pass beside 1, as after `--map fail=1`: those are two things."""
        if not all(value.casefold() in _AS_PASS_FAIL for value in (*self.values, *self.points)):
            return False
        held = (set(map(str.casefold, values)) for values in self.columns.values())
        twice = any(_AS_PASS_FAIL[value] in values - {value} for values in held for value in values)
        return not twice and guessing.yes_is_a_pass(self.name, self.columns)

    @property
    def is_pass_fail(self) -> bool:
        """A column of nothing but 1s could be the foot of a longer scale."""
        return self.may_be_pass_fail and self.values.keys() not in ({"0"}, {"1"})

    @property
    def is_partly_pass_fail(self) -> bool:
        """Then the user is asked what the other values mean."""
        worded = not self.values.keys().isdisjoint(PASS_FAIL.values)
        return worded and all(value.casefold() in _AS_PASS_FAIL for value in self.values)

    @property
    def has_scores_beside_passes(self) -> bool:
        """Then the user is asked which scores pass."""
        held = self.columns.values()
        worded = any(all(v.casefold() in _AS_PASS_FAIL and not is_whole(v) for v in values) for values in held)
        return worded and any(map(_are_scores, held))

    def not_whole(self, value: str, scale: Scale | None = None) -> InputError:
        fractional = {name: values for name, values in self.columns.items() if any(map(_FRACTION.fullmatch, values))}
        others = [v for name, values in self.columns.items() if name not in fractional for v in values]
        compared = scale.values if scale else ("0", "1") if self.has_scores_beside_passes else others
        advice = ranges.fractions(fractional, compared, (name for name in self.columns if name not in fractional))
        return self.error(value, f"is not a whole number. {advice}")

    def error(self, value: str, cause: str) -> InputError:
        place, column = self.values[value]
        return place.error(column, f"{quoted(value)} {cause}")


@dataclass
class Plan:
    """A criterion as it will be once the import is published, and each file spelling's stored value."""

    criterion: Criterion
    spellings: dict[str, str | None]
    recast: list[str]
    """The values in the files that are taken for a pass or a fail."""


class Survey:
    def __init__(self) -> None:
        self._seen: dict[str, _Seen] = defaultdict(_Seen)
        self.hints: dict[str, Scale] = {}
        self.mapped: dict[str, Mapped] = {}

    def note(self, record: VerdictRecord | LabelRecord) -> None:
        seen = self._seen[record.criterion.casefold()]
        if not seen.name:
            seen.name = record.criterion
            if len(self._seen) > MAX_CRITERIA:
                raise record.place.error("criterion", f"an import may name {MAX_CRITERIA} criteria; this is one more.")
        if record.value is not None and record.value not in seen.values:
            seen.values[record.value] = (record.place, record.column)
            if len(seen.values) > 10 * MAX_VALUES:
                fraction = next(filter(_FRACTION.fullmatch, seen.values), None)
                raise seen.not_whole(fraction) if fraction else seen.error(record.value, _TOO_MANY)
        if record.value is not None:
            (seen.labels if isinstance(record, LabelRecord) else seen.verdicts)[record.column][record.value] += 1
        if isinstance(record, VerdictRecord) and record.probabilities and record.value and is_whole(record.value):
            seen.points.update(filter(is_whole, record.probabilities.keys() - seen.points))

    def passes(self, criterion: str) -> dict[str, str]:
        """How a new criterion's 1 and 0, or yes and no, would be read."""
        return _AS_PASS_FAIL if self._seen[criterion.casefold()].is_pass_fail else {}

    def check_forgotten(self, criterion: str, *, guessed: bool) -> None:
        """Refuses values that the project has read otherwise. `guessed` says that 1 or yes is now taken for a pass."""
        seen = self._seen[criterion.casefold()]
        for column, values in seen.columns.items():
            for entry in map(mapping.parse, self.mapped[column].forgotten if column in self.mapped else ()):
                said, numbers = str(records.value(entry.source)).casefold(), sorted(filter(is_whole, values))
                if guessed and entry.field in PASS_FAIL.values and _AS_PASS_FAIL.get(said, entry.field) != entry.field:
                    alike = sorted(v for v in values - set(PASS_FAIL.values) if is_whole(v) == is_whole(said))
                    one, other = ("1", "0") if is_whole(said) else ("yes", "no")
                    ways = [f"--map fail={one} --map pass={other}", f"--map pass={one} --map fail={other}"]
                elif entry.field in mapping.CONVERSIONS and entry.name:
                    alike, ways = numbers, [entry.option, ranges.option("times", "1", column)]
                elif entry.field == "unparsed" and said in numbers and said != UNPARSED:
                    alike, ways = [said], [entry.option, ranges.option(said, said, column)]
                else:
                    continue
                if alike:
                    cause = f"this project has read {entry.in_words}, under a mapping that is not in use for this file."
                    raise seen.values[alike[0]][0].error(column, f"{cause} Say which holds here: {', or '.join(ways)}.")

    def plan(self, project: Project, intake: Intake, pairs: bool, given: Scale | None) -> dict[str, Plan]:
        """By folded criterion name. New criteria are staged; changes to existing ones are left unsaved."""
        if pairs and given:
            raise InputError("Pairs are always judged a, b or tie. Leave the scale out.")
        existing = {criterion.name.casefold(): criterion for criterion in Criterion.objects.filter(project=project)}
        if not self._seen and (not existing or (given and list(existing) == [DEFAULT_CRITERION])):
            self._seen[DEFAULT_CRITERION].name = DEFAULT_CRITERION
        plans = {}
        for folded, seen in _numbered_in_order(self._seen):
            seen.multiplied = any(self.mapped[column].multiplied for column in seen.columns if column in self.mapped)
            criterion = existing.get(folded) or Criterion(project=project, intake=intake, name=seen.name)
            scale, criterion.declared = (
                (PAIR, criterion.declared) if pairs else _scale(criterion, seen, given, self.hints.get(folded))
            )
            criterion.kind, criterion.values = scale.kind, list(scale.values)
            spellings = _spellings(criterion, seen)
            recast = [value for value in seen.values if scale == PASS_FAIL and value.casefold() not in scale.values]
            self.check_forgotten(seen.name, guessed=bool(recast))
            plans[folded] = Plan(criterion, spellings, recast)
            if criterion.pk is None:
                criterion.save()
        return plans


def _numbered_in_order(criteria: dict[str, _Seen]) -> list[tuple[str, _Seen]]:
    """In the file's order, except that Q2 comes before Q10 wherever they stand."""
    stems = [re.sub(r"\d+", "", name) for name in criteria]

    def rank(name: str) -> tuple[int, list[int]]:
        return stems.index(re.sub(r"\d+", "", name)), list(map(int, re.findall(r"\d+", name)))

    return [(name, criteria[name]) for name in sorted(criteria, key=rank)]


def _scale(criterion: Criterion, seen: _Seen, given: Scale | None, hint: Scale | None) -> tuple[Scale, bool]:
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
    if hint and known and set(known.values) != set(hint.values):
        cause = f"{quoted(criterion.name)} is on the scale {known}, but these scores seem to be on {hint}."
        raise InputError(f"{cause} If they are on the first, give it as the scale. Otherwise use another project.")
    if hint:
        return known or hint, True
    if known and (criterion.declared or known.kind == Kind.PASS_FAIL):
        return known, criterion.declared
    inferred = _infer(seen, known)
    if inferred.is_ordered:
        ranges.check(criterion if known else None, seen.verdicts, seen.labels, seen.multiplied)
    if known:
        check_rescale(criterion, inferred)
    return inferred, False


def _is_score(value: str) -> bool:
    return bool(_FRACTION.fullmatch(value)) or records.point(value) is not None


def _are_scores(values: set[str]) -> bool:
    """Numbers, and not just 0 and 1."""
    numbers = list(filter(_is_score, values))
    return 2 * len(numbers) > len(values) and not set(numbers) <= {"0", "1"}


def _applies(given: Scale, known: Scale | None, seen: _Seen) -> bool:
    """One file can hold numbers for some criteria and words for others. A given scale is for those that it suits."""
    if not seen.values:
        return known is None or known.kind == given.kind
    if given.is_ordered:
        return any(map(_is_score, seen.values))
    return any(value.casefold() in _folded(given) for value in seen.values) and not (
        given != PASS_FAIL and seen.values.keys() <= set(PASS_FAIL.values) and known == PASS_FAIL
    )


def _infer(seen: _Seen, known: Scale | None) -> Scale:
    if not known and (seen.is_pass_fail or seen.is_partly_pass_fail or seen.has_scores_beside_passes):
        return PASS_FAIL
    values = [*(known.values if known else ()), *seen.values]
    if fraction := next(filter(_FRACTION.fullmatch, seen.values), None):
        raise seen.not_whole(fraction, known)
    if known.is_ordered if known else any(map(is_whole, values)):
        points = set(ranges.points((*values, *seen.points)))
        if (
            UNPARSED in seen.values
            and min(points) == -1
            and max(points) > 1
            and not (known and UNPARSED in known.index)
        ):
            raise seen.error(UNPARSED, "could be a score or mean unparsed. Give the scale, such as 1-10, to settle it.")
        if not 2 <= max(points) - min(points) + 1 <= MAX_VALUES:
            raise seen.error(max(seen.values, key=lambda value: abs(records.point(value) or 0)), _NO_RANGE)
        return ordered_scale(min(points), max(points))
    if not values or (not known and set(values) & set(PASS_FAIL.values)):
        return PASS_FAIL
    if gaps := _gaps(seen, known):
        advice = f"Use {_as_unparsed(gaps)}, or list every category as the scale."
        raise seen.error(gaps[0], f"looks like a missing answer. {advice}")
    if all(value.casefold() in _YES_NO for value in values):
        return Scale(Kind.CATEGORIES, ("no", "yes"))
    _check_columns(seen, known)
    categories = sorted({value.casefold(): value for value in reversed(values)}.values(), key=str.casefold)
    if len(categories) > MAX_VALUES:
        raise seen.error(values[-1], _TOO_MANY)
    return Scale(Kind.CATEGORIES, tuple(categories))


def _check_columns(seen: _Seen, known: Scale | None) -> None:
    """Any words would make categories, even people's or models' names, and annotators would be offered them."""
    held = {column: set(map(str.casefold, values)) for column, values in seen.columns.items()}
    for column in sorted(held, key=guessing.may_hold_names, reverse=True):
        others = set(_folded(known) if known else ()).union(*(held[other] for other in held if other != column))
        doubtful = guessing.may_hold_names(column) or (len(held) > 1 and column not in ("", "verdict", "label"))
        if doubtful and others.isdisjoint(held[column]):
            cause = f"may not be a rating: no other column has any of the values in {quoted(column)}."
            advice = f"If they are ratings, list all the categories as the scale. If not, use --map ignore={column}."
            raise seen.error(min(seen.columns[column]), f"{cause} {advice}")


_FRACTION = re.compile(r"-?\d*[.,]\d+|-?[\d.]+e-\d+")
_TOO_MANY = f"is one of more than {MAX_VALUES} values. If this column holds no ratings, use --map ignore=COLUMN."
PAIR_WORDS = {
    f"{stem}{gap}{side}": side
    for stem in ("response", "model", "answer", "output", "assistant")
    for gap in " _"
    for side in "ab"
} | dict.fromkeys(("draw", "tied", "equal", "same", "tie (bothbad)", "a=b"), "tie")
_NO_RANGE = f"does not give a scale of 2 to {MAX_VALUES} points. Give the scale, such as 1-5, or correct the value."


def _folded(scale: Scale) -> dict[str, str]:
    return {str(records.value(value)).casefold(): value for value in scale.values}


def _spellings(criterion: Criterion, seen: _Seen) -> dict[str, str | None]:
    scale = criterion.scale
    spellings: dict[str, str | None] = dict(_folded(scale))
    if scale == PAIR:
        spellings |= PAIR_WORDS
    elif scale == PASS_FAIL and seen.may_be_pass_fail:
        spellings |= _AS_PASS_FAIL
    elif spellings.keys() == {"yes", "no"}:
        spellings = {short: spellings[word] for short, word in _YES_NO.items()}
    for value in seen.values:
        if value.casefold() in spellings:
            continue
        if value == UNPARSED and scale.is_ordered and not any(value in given for given in seen.labels.values()):
            spellings[value] = None
        elif scale.is_ordered and (point := str(records.point(value))) in scale.index:
            spellings[value.casefold()] = point
        elif scale.is_ordered and _FRACTION.fullmatch(value):
            raise seen.not_whole(value, scale)
        elif scale == PAIR:
            advice = f"Say which it means, as in --map a={value}, b={value}, tie={value} or unparsed={value}."
            raise seen.error(value, f"is not a, b or tie. {advice}")
        else:
            raise _off_scale(criterion, seen, value)
    return spellings


def _off_scale(criterion: Criterion, seen: _Seen, value: str) -> InputError:
    scale, column = criterion.scale, seen.values[value][1]
    if scale == PASS_FAIL and _is_score(value) and _are_scores(seen.columns[column]):
        advice = ranges.pass_mark(column) + (", in place of times" if seen.multiplied else "")
        return seen.error(
            value, f"is a score, but {quoted(criterion.name)} is pass or fail. To compare them, {advice}."
        )
    gaps = _gaps(seen, scale)
    advice = f"Correct it, or say what it means, as in {_as_unparsed(gaps if value in gaps else [value])}"
    advice += f", pass={value} or fail={value}." if scale == PASS_FAIL and value not in gaps else "."
    if value in PASS_FAIL.values and set(scale.values) == {"0", "1"}:
        advice = "If 1 means a pass, use --map pass=1 --map fail=0."
    elif guessing.may_hold_names(column):
        advice += f" If the column holds no ratings, use --map ignore={column}."
    elif scale.is_ordered and not (is_whole(value) or value in gaps):
        advice += f" For a point on the scale, use {Entry('NUMBER', value).option}."
    other = "" if criterion.declared or scale.is_ordered else " For categories, list them all as the scale."
    return seen.error(value, f"is not on the scale of {quoted(criterion.name)} ({scale}). {advice}{other}")


def _gaps(seen: _Seen, scale: Scale | None) -> list[str]:
    """The values that look like missing answers, and are not on the scale."""
    listed = _folded(scale) if scale else {}
    return [value for value in seen.values if _NON_ANSWER.fullmatch(value) and value.casefold() not in listed]


def _as_unparsed(values: list[str]) -> str:
    return " ".join(Entry("unparsed", value).option for value in values[:10])
