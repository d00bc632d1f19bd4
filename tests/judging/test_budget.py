"""A budget in dollars pays for a batch's judge runs and its labels together."""

import pytest

from annotations import queue
from annotations.models import Batch
from calibrate import configuration
from calibrate.judging import funds, runs, status
from calibrate.judging.ledger import Books
from judges import engine, tallies
from tests import data
from tests.judging.fixtures import define, run

pytestmark = pytest.mark.django_db
A_DOLLAR_A_CALL = {"input_price": 0, "output_price": 50_000, "max_tokens": 20, "samples": 1}


def budgeted(items, budget):
    project = data.load(data.singles(items))
    configuration.configure(project, {"budget": budget, "price_per_label": "0.5"})
    return project


def test_people_get_what_the_judge_leaves(mock):
    project = budgeted(10, "$12")
    version = define(project, mock, **A_DOLLAR_A_CALL)
    assert "$2.00 or more: about 4 labels" in status.quote(project, tallies.estimate(version))
    assert run(version).state == "done" and Batch.objects.get().judge_cost == 10
    person = data.annotator(project)
    data.work(person, 4, lambda key: "pass")
    assert queue.deal(person).idle == queue.Idle.BUDGET


def test_a_run_stops_at_what_people_have_left_unless_it_has_a_cap_of_its_own(mock):
    project = budgeted(10, "$6")
    person = data.annotator(project)
    data.work(person, 3, lambda key: "pass")
    data.take(person)
    version = define(project, mock, **A_DOLLAR_A_CALL)
    assert "has $4.00 left. The run stops there" in status.quote(project, tallies.estimate(version))
    stopped = run(version)
    assert (status.of(stopped).title, len(mock.calls)) == ("Stopped at the budget", 4)
    assert runs.perform(runs.steer(stopped, "resume", 10)).state == "done" and len(mock.calls) == 10


def test_each_batch_pays_for_itself(mock):
    project = budgeted(2, "$5")
    data.load(data.singles(9, start=2), batch="later")
    stopped = run(define(project, mock, **A_DOLLAR_A_CALL))
    assert (stopped.state, status.of(stopped).spending.cost) == ("capped", 7)
    assert dict(Batch.objects.values_list("name", "judge_cost")) == {"default": 2, "later": 5}


def test_labels_given_during_a_run_shorten_it(mock, monkeypatch):
    project = budgeted(10, "$10")
    person, close = data.annotator(project), Books.close

    def label_meanwhile(books, case):
        close(books, case)
        if len(mock.calls) == 1:
            data.work(person, 8, lambda key: "pass")

    monkeypatch.setattr(engine, "TICK", 0)
    monkeypatch.setattr(Books, "close", label_meanwhile)
    run(define(project, mock, **A_DOLLAR_A_CALL))
    assert len(mock.calls) == 6 and funds.left(Batch.objects.get().pk) == 0


def test_an_unknown_price_is_said_not_to_count(mock):
    project = budgeted(2, "$1")
    version = define(project, mock)
    assert "cannot count it" in status.quote(project, tallies.estimate(version)) and run(version).state == "done"
