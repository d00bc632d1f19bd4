"""Declaring criteria and their scales."""

import re

from annotations.errors import InputError, quoted
from annotations.models.items import NAME_LENGTH
from annotations.scales import MAX_VALUES, PASS_FAIL, Kind, Scale


def ordered_scale(low: int, high: int) -> Scale:
    if not 2 <= high - low + 1 <= MAX_VALUES:
        raise InputError(f"A scale from {low} to {high} must have from 2 to {MAX_VALUES} points, the lowest first.")
    return Scale.ordered(low, high)


def parse_scale(text: str) -> Scale:
    """Reads `1-5`, `pass,fail`, or categories between commas."""
    if ends := re.fullmatch(r"\s*(-?\d{1,9})\s*(?:-|–|to|\.\.)\s*(-?\d{1,9})\s*", text):
        return ordered_scale(int(ends[1]), int(ends[2]))
    values = tuple(value.strip() for value in text.split(",") if value.strip())
    distinct = {value.casefold() for value in values}
    if distinct in (set(PASS_FAIL.values), {"pass/fail"}):
        return PASS_FAIL
    if not 2 <= len(distinct) == len(values) <= MAX_VALUES or max(map(len, values)) > NAME_LENGTH or "\0" in text:
        raise InputError(
            f"{quoted(text)} is not a scale. Give its ends, such as 1-5, or from 2 to {MAX_VALUES} different "
            "categories with commas between them."
        )
    return Scale(Kind.CATEGORIES, values)
