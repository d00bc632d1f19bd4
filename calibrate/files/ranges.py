"""Telling when a judge's scores and people's are on different scales, and advising how to join them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import product

from django.db.models import Count

from annotations.errors import InputError, quoted
from annotations.models import Criterion, Label
from calibrate.files import records
from calibrate.files.mapping import Entry, folded
from judges.models import Verdict

Tally = Mapping[str, int]
"""How often each value was given."""
_TOPS = {1: 4, 5: 7, 10: 21, 100: 10**9}
"""The usual tops of scales, each with the least score that suggests a longer one."""
_STORED = "\0"
"""In place of a column's name, for what earlier imports and annotators gave."""


def points(values: Iterable[str]) -> list[int]:
    return [point for point in map(records.point, values) if point is not None]


def _top(values: Iterable[str]) -> int:
    """Of the shortest usual scale that holds these values."""
    most = max(points(values), default=0)
    return next((end for end in _TOPS if most <= end), 100)


def _span(values: Iterable[str], between: str = " to ") -> str:
    found = points(values)
    return f"{min(found)}{between}{max(found)}"


def _is_shorter(short: Tally, long: Tally) -> bool:
    """Whether `short` keeps to a usual scale that much of `long` exceeds, on too many rows for that to be chance.

    A judge that gives only 4 and 5 on people's 1 to 5 ends at the same top, so it is never taken for shorter.
    """
    end, theirs = _top(short), points(long)
    if len(points(short)) < 2 or not theirs:
        return False
    least = 3 if end == 1 and min(theirs) > 0 else _TOPS[end]
    beyond = sum(count for value, count in long.items() if (records.point(value) or 0) > end) / sum(long.values())
    return max(theirs) >= least and beyond >= 0.25 and (1 - beyond) ** sum(short.values()) < 0.05


def check(
    known: Criterion | None, verdicts: Mapping[str, Tally], labels: Mapping[str, Tally], multiplied: bool
) -> None:
    """Refuses columns whose one scale, from the least score to the greatest, would hide that the sides used two."""
    judged, labelled = dict(verdicts), dict(labels)
    if known and any(_top(tally) != _top(known.values) for tally in (*verdicts.values(), *labels.values())):
        for side, rows in ((judged, Verdict.objects), (labelled, Label.objects.filter(current=True))):
            stored = rows.filter(criterion=known).exclude(value=None).order_by().values_list("value")
            side[_STORED] = dict(stored.annotate(Count("pk")))
    for (judge, ours), (people, theirs) in product(judged.items(), labelled.items()):
        if judge == people == _STORED or not (points(ours) and points(theirs)):
            continue
        wider = ({**judged.get(_STORED, {}), **ours}, {**labelled.get(_STORED, {}), **theirs})
        if _is_shorter(wider[0], theirs) or _is_shorter(wider[1], ours):
            first = "the project's verdicts" if judge == _STORED else f"the verdicts in {quoted(judge)}"
            second = "the project's labels" if people == _STORED else f"the labels in {quoted(people)}"
            advice = _joining(judge, ours, people, theirs)
            if multiplied:
                advice = "have times multiply only the column that needs it, as in --map times:COLUMN=10"
            raise InputError(
                f"The two sides seem to be on different scales: {first} run from {_span(ours)}, and {second} from "
                f"{_span(theirs)}. If that is one scale, give it, as in --scale {_span([*ours, *theirs], '-')}. "
                f"Otherwise {advice}."
            )


def _joining(judge: str, ours: Tally, people: str, theirs: Tally) -> str:
    """People's scale stays where it can, since annotators will be asked on it."""
    judge_top, people_top = _top(ours), _top(theirs)
    if 1 in (judge_top, people_top):
        if _STORED in (judge, people):
            return "undo the earlier import and import its files with these, or map this column to another criterion"
        return pass_mark(people if judge_top == 1 else judge)
    column, factor = (people, judge_top / people_top) if judge == _STORED else (judge, people_top / judge_top)
    moved, kept = (points(theirs), points(ours)) if judge == _STORED else (points(ours), points(theirs))
    if min(moved) * factor < min(1, *kept) - 0.5 or max(kept) < 0.8 * _top(map(str, kept)):
        return _no_factor([name for name in (judge, people) if name != _STORED])
    return f"convert {quoted(column)} with {option('times', f'{factor:g}', column)}"


def _no_factor(columns: Iterable[str]) -> str:
    marks = " ".join(option("pass_from", "SCORE", column) for column in columns)
    return f"put them on one scale in the file, or compare them as pass and fail, with {marks}"


def option(field: str, source: str, column: str) -> str:
    """The `--map` that says this of one column's values."""
    return Entry(field, source, folded(column) if "=" in column else column).option


def pass_mark(column: str) -> str:
    return f"give the least score that passes, with {option('pass_from', 'SCORE', column)} (fail_from, if high is bad)"


def _scores(values: Iterable[str]) -> Iterator[float]:
    for value in values:
        with suppress(ValueError):
            if (score := records.score(value)) is not None:
                yield score


def fractions(columns: Mapping[str, Collection[str]], scale: Collection[str], others: Iterable[str]) -> str:
    """How to make whole numbers of these columns. They will be compared with `others`, whose values are `scale`."""
    known = points(scale)
    end = 10 if not known else 7 if max(known) == 7 else _top(scale)
    shares = [column for column, values in columns.items() if max(_scores(values), default=2) <= 1]
    options = " ".join(option("times", str(end if column in shares else 1), column) for column in columns)
    if not shares:
        return f"Use {options} to round the scores."
    if end == 1:
        return f"To compare it with the other side's two values, {pass_mark(shares[0])}."
    if known and end == 5 and min(known) > 0 and min(_scores(columns[shares[0]])) * end < 0.5:
        if any(score % 0.25 for score in _scores(columns[shares[0]])):
            return f"No factor makes 0 to 1 into 1 to 5, so {_no_factor([*columns, *others])}."
        each = " ".join(option(str(n + 1), f"{n / 4:g}", shares[0]) for n in range(5))
        return f"No factor makes 0 to 1 into 1 to 5. Say which point each score is, as in {each}."
    return f"Use {options} to make 0 to 1 into 0 to {end}."
