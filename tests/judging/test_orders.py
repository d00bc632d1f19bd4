"""A slot becomes a response on the way in, and a slot again in the position figures."""

import pytest

from judges.models import Verdict
from tests import data
from tests.judging.fixtures import define, run
from tests.judging.servers import Say


def test_token_probabilities_name_the_response_in_both_orders(db, mock):
    mock.script = lambda call: Say(tokens=["Fair.\nVerdict: [[", {"A": 0.75, "B": 0.25}, "]]"])
    run(define(data.load(data.pairs(1)), mock, logprobs=True))
    chances = {verdict.order: (verdict.value, verdict.probabilities["a"]) for verdict in Verdict.objects.all()}
    assert chances == {"ab": ("a", pytest.approx(0.75)), "ba": ("b", pytest.approx(0.25))}


def test_a_judge_that_follows_the_first_slot_is_reported_so(db):
    found = data.figures(data.load(data.pairs(40) + data.both_orders(40, conflicted=range(20))))
    assert (found["conflict_rate"].value, found["first_position_rate"].value) == (0.5, 0.75)
