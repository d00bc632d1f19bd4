"""Which votes an item still needs on a criterion: both orders and several samples (Wang et al. 2023)."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import NamedTuple

from judges.specs import Spec

Slot = tuple[str, int]
"""An order, and a sample's number."""


class Ballot(NamedTuple):
    """What sampling needs to know of a stored answer."""

    status: str
    value: str | None
    weighted: bool = False


def orders(spec: Spec, seed: str, item: int) -> tuple[str, ...]:
    """A random order is the same for an item each time, so that a resumed run asks for nothing new."""
    if not spec.is_pair or spec.is_baseline:
        return ("",)
    if spec.orders == "both":
        return ("ab", "ba")
    return ("ba" if blake2b(f"{seed}:{item}".encode(), digest_size=1).digest()[0] % 2 else "ab",)


def full(spec: Spec, shown: tuple[str, ...]) -> list[Slot]:
    return [(order, sample) for sample in range(spec.samples) for order in shown]


def opening(spec: Spec, shown: tuple[str, ...]) -> list[Slot]:
    """The votes that are asked for first, and that may be enough."""
    slots = full(spec, shown)
    return slots[: len(shown)] if spec.logprobs else slots[:2] if spec.early_stop else slots


def wanted(spec: Spec, shown: tuple[str, ...], cast: Mapping[Slot, Ballot]) -> list[Slot]:
    """The votes to ask for next; none once the item is settled. `cast` holds no failed calls.

    The opening votes settle it if they agree or, with log-probabilities, if each came with them. Where those are
    missing, all the samples are drawn, so that their frequencies can stand in (Liu et al. 2023).
    """
    if any(ballot.status in ("too_long", "no_reference") for ballot in cast.values()):
        return []
    first = opening(spec, shown)
    if missing := [slot for slot in first if slot not in cast]:
        return missing
    values = {cast[slot].value for slot in first}
    settled = all(cast[slot].weighted for slot in first) if spec.logprobs else len(values) == 1 and None not in values
    return [] if settled else [slot for slot in full(spec, shown) if slot not in cast]
