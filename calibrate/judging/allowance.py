"""What the verifier may buy: nothing that another request is buying, and nothing past the day's cap.

The most that a verification can cost is set aside first, and what it did not use is given back.
"""

import time
from datetime import UTC, date
from math import inf

from django.core.cache import cache
from django.db.models import F, Sum
from django.utils import timezone

from annotations import db
from annotations.errors import InputError, quoted
from calibrate.judging.ledger import Shelf
from calibrate.reports.figure import money
from judges import answers
from judges.cases import Case
from judges.engine import Engine
from judges.models import DAILY_CAP, Version
from judges.prices import Tariff

_TURN_SECONDS = 20
_ASSUMED_PRICES = (10, 50)
"""Dollars a million tokens, in and out, at which a model of unknown price counts towards the cap: a dear one's."""


class CapReachedError(InputError):
    status_code = 429


class _Turn(Shelf):
    """One request's turn with an item. It lapses soon after its process is killed."""

    def __init__(self, version: Version, item: int) -> None:
        super().__init__(version)
        self.key = f"verifying:{version.pk}:{item}"

    def tick(self, held_back: bool) -> bool:
        cache.touch(self.key, _TURN_SECONDS)
        return super().tick(held_back)


def judge(version: Version, item: int) -> list[Case]:
    """Judges the item now, after any other request for it, such as one that a client gave up on and sent again."""
    turn = _Turn(version, item)
    while not cache.add(turn.key, True, _TURN_SECONDS):
        time.sleep(0.2)
    try:
        cases = list(answers.cases(version, [item]))
        _buy(version, cases, turn)
    finally:
        cache.delete(turn.key)
    return cases


def _buy(version: Version, cases: list[Case], shelf: Shelf) -> None:
    """A process that is killed gives nothing back."""
    tariff, today = Tariff.of(version), timezone.now().astimezone(UTC).date()
    if not tariff.is_known:
        tariff = Tariff(tariff.endpoint, tariff.model, *_ASSUMED_PRICES)
    requests = [case.requests[order] for case in cases for order, _ in case.to_buy()]
    most = sum(tariff.ceiling(request.system + request.user, request.max_tokens) for request in requests)
    if not most:
        return Engine(version, shelf, patient=False).run(cases)
    _set_aside(version, today, most)
    engine = Engine(version, shelf, inf, patient=False, stand_in=tariff)  # With an allowance, none is billed twice.
    try:
        engine.run(cases)
    finally:
        row = Version.objects.filter(pk=version.pk, verified_on=today)
        row.update(verified_for=F("verified_for") - most + engine.spent + engine.unaccounted)


def _set_aside(version: Version, today: date, dollars: float) -> None:
    """All the versions of a judge share its cap."""
    cap = DAILY_CAP if version.daily_cap is None else version.daily_cap
    kin = Version.objects.filter(judge__project=version.judge.project_id, name=version.name)
    with db.locked(version.judge.project_id):
        kin.exclude(verified_on__gte=today).update(verified_on=today, verified_for=0)
        spent = kin.aggregate(spent=Sum("verified_for", default=0.0))["spent"]
        if spent + dollars > cap:
            assumed = " Its price is unknown, so it counts as a dear model: give it an input_price and an output_price."
            raise CapReachedError(
                f"This was not judged, so it has not passed. It could cost {money(dollars)}, and "
                f"{quoted(version.name)} has used {money(spent)} of its {money(cap)} for today. "
                "Raise the judge's daily_cap, or try again after midnight UTC."
                + assumed
                * (not Tariff.of(version).is_known)
            )
        kin.filter(pk=version.pk).update(verified_for=F("verified_for") + dollars)
