import pytest

from annotations.errors import InputError
from annotations.models import Item
from calibrate.judging import runs
from calibrate.judging.ledger import Shelf
from calibrate.routing.choices import active_judge
from judges import answers, engine, providers, tallies
from judges.models import Answer, Run, Summary, Verdict
from tests import data
from tests.judging.fixtures import define, run
from tests.judging.servers import Say, prefers_apple

pytestmark = pytest.mark.django_db
PRICES = {"input_price": 10, "output_price": 50}
A_CALL = (100 * 10 + 20 * 50) / 1e6


def summaries(version):
    return {s.item.key: s for s in Summary.objects.filter(judge=version.judge)}


def first_on(*numbers):
    """Prefers whichever came first on these items."""
    return lambda call: "[[A]]" if any(f"Question {n}?" in call.user for n in numbers) else prefers_apple(call)


def test_pairs_go_in_both_orders_and_only_conflicts_get_more_samples(mock):
    project = data.load(data.pairs(10))
    mock.script = first_on(3)
    version = define(project, mock, **PRICES)
    done = run(version)

    assert done.state == "done" and len(mock.calls) == 9 * 2 + 6
    progress = tallies.Progress(**done.progress)
    assert (progress.judged, progress.conflicts, progress.compared, progress.saved) == (10, 1, 10, 36)
    votes = Verdict.objects.filter(item__key="item-3").values_list("order", "value")
    assert sorted(votes) == [("ab", "a")] * 3 + [("ba", "b")] * 3
    assert {s.value for key, s in summaries(version).items() if key != "item-3"} == {"a"}
    assert data.take(data.annotator(project)).item.key == "item-3"
    assert data.figures(project)["judge_cost"].value == pytest.approx(24 * A_CALL)
    assert not any("model-apple" in str(call.body) for call in mock.calls)
    assert Answer.objects.filter(reply="It is riper.\nVerdict: [[B]]").count() == 9
    assert Verdict.objects.filter(rationale="It is riper.").count() == 18


@pytest.mark.parametrize(
    ("options", "calls"), [({"early_stop": False}, 6), ({"samples": 1}, 2), ({"orders": "random", "samples": 1}, 1)]
)
def test_sampling_options(mock, options, calls):
    version = define(data.load(data.pairs(30)), mock, **options)
    run(version), run(version)
    assert len(mock.calls) == 30 * calls
    assert set(Verdict.objects.values_list("order", "value")) == {("ab", "a"), ("ba", "a")}


def test_an_unread_reply_is_no_vote_comes_first_and_is_not_bought_again(mock):
    project = data.load(data.pairs(4))
    mock.script = lambda call: "Hmm." if "Question 2" in call.user else first_on(1)(call)
    version = define(project, mock)
    assert run(version).progress["unread"] == 1
    made = len(mock.calls)
    assert run(version).state == "done" and len(mock.calls) == made
    assert summaries(version)["item-2"].value is None
    assert Item.objects.order_by("-priority")[0].key == "item-2"
    assert data.figures(project)["judge_cost"].value is None


def test_a_failed_order_withholds_the_other_until_a_retry(mock):
    version = define(data.load(data.pairs(3)), mock)
    mock.script = lambda call: Say("Oops", status=500) if call.slot("response_a") == "Banana 1" else prefers_apple(call)
    first = run(version)
    assert (first.state, first.progress["failed"]) == ("done", 1) and "item-1" not in summaries(version)
    assert tallies.estimate(version).calls_low == 1

    mock.script, made = prefers_apple, len(mock.calls)
    assert runs.perform(runs.steer(first, "resume")).progress["failed"] == 0
    assert len(mock.calls) == made + 1 and Verdict.objects.count() == 6


def test_an_outage_stops_the_run_but_items_that_always_fail_do_not_block_a_retry(mock):
    version = define(data.load(data.pairs(40)), mock)
    mock.script = lambda call: Say("Down", status=503)
    stopped = run(version)
    assert stopped.state == "failed" and "in a row" in stopped.error and len(mock.calls) < 100

    cursed = {answer.item.content.texts.prompt for answer in Answer.objects.all()}
    mock.script = lambda call: Say("Down", status=503) if call.slot("prompt") in cursed else prefers_apple(call)
    assert run(version).progress["judged"] == 40 - len(cursed)


@pytest.mark.parametrize("cap", [0, 0.02, 0.05, 0.11])
def test_the_cap_is_never_passed_and_can_be_raised(mock, cap):
    version = define(data.load(data.pairs(40)), mock, max_tokens=20, **PRICES)
    capped = run(version, max_cost=cap)
    assert capped.state == "capped" and cap - 0.02 <= len(mock.calls) * A_CALL <= cap
    assert runs.perform(runs.steer(capped, "resume", max_cost=5)).state == "done"
    assert len(mock.calls) == Verdict.objects.count() == 80


def test_items_that_a_stopped_run_did_not_reach_come_first(mock):
    version = define(data.load(data.pairs(20)), mock, max_tokens=20, **PRICES)
    run(version, max_cost=0.04)
    judged = set(summaries(version))
    assert judged and {item.key for item in Item.objects.filter(priority=0)} == judged


def test_calls_that_may_have_been_billed_count_towards_the_cap(mock):
    version = define(data.load(data.pairs(40)), mock, max_tokens=20, **PRICES)
    mock.script = lambda call: Say(raw=b"<html>")
    capped = run(version, max_cost=0.05)
    made = len(mock.calls)
    assert capped.state == "capped" and 0 < made <= 4
    assert runs.perform(runs.steer(capped, "resume")).state == "capped" and len(mock.calls) == made


def test_an_unknown_price_blocks_only_a_cap(mock):
    version = define(data.load(data.pairs(1)), mock)
    with pytest.raises(InputError, match="unknown, so a cap"):
        run(version, max_cost=1)
    assert tallies.estimate(version).cost_high is None
    assert tallies.spending(run(version).answers.all()).cost is None


@pytest.mark.parametrize("action", ["pause", "cancel"])
def test_stopping_keeps_the_calls_in_flight(mock, monkeypatch, action):
    monkeypatch.setattr(engine, "TICK", 0)
    version = define(data.load(data.pairs(60)), mock)
    stopped = runs.perform(
        runs.create(version), lambda r: len(mock.calls) > 9 and runs.steer(Run.objects.get(), action)
    )
    assert stopped.state == runs.ACTIONS[action][1] and not stopped.is_held
    assert len(mock.calls) == Answer.objects.count() < 120
    run(version)
    assert len(mock.calls) == Verdict.objects.count() == 120 and mock.peak <= 8


def test_an_equal_request_is_not_bought_again_by_a_later_version_or_batch(mock):
    project = data.load(data.pairs(5))
    run(define(project, mock, **PRICES))
    data.load(data.pairs(5), batch="next")
    second = define(project, mock, early_stop=False, **PRICES)
    assert tallies.estimate(second).calls_high == 40
    run(second, batch=project.batches.get(name="next"))
    assert len(mock.calls) == 30 and Verdict.objects.filter(judge=second.judge).count() == 30
    run(define(project, mock, name="another"), batch=project.batches.get(name="next"))
    assert len(mock.calls) == 40


def test_overlong_input_is_flagged_and_never_cut(mock):
    long = {"id": "long", "prompt": "word " * 3000, "response": "Yes"}
    project = data.load([*data.singles(1), long])
    version = define(project, mock, max_input_chars=5000)
    assert tallies.estimate(version).flagged == 1
    run(version)
    assert len(mock.calls) == 2 and summaries(version)["long"].value is None

    mock.script = lambda call: Say(prefers_apple(call), usage=(2048, 5))
    cut = define(project, mock, name="silently cut")
    run(cut)
    assert set(cut.answers.filter(item__key="long").values_list("status", "value")) == {("too_long", None)}


def test_a_change_of_reported_model_is_told(mock):
    version = define(data.load(data.pairs(3)), mock, endpoint={"concurrency": 1})
    mock.script = lambda call: Say(prefers_apple(call), model="m-may" if call.number < 4 else "m-june")
    run(version)
    assert "m-may (4 replies), then m-june (2 replies)" in tallies.model_change(tallies.reported_models(version))


def test_a_trial_leaves_the_active_judge_and_a_full_run_displaces_only_an_empty_one(mock):
    project = data.load(data.pairs(8))
    empty, second, third = (define(project, mock, name=name) for name in ("empty", "second", "third"))
    run(second, items=runs.trial_items(second))
    assert len(summaries(second)) == 5 and active_judge(project) == empty.judge
    run(second), run(third)
    assert active_judge(project) == second.judge and len(mock.calls) == 32


def test_purged_items_are_never_sent_and_a_late_reply_loses_its_text(mock, monkeypatch):
    project = data.load(data.pairs(2))
    version, (gone, late) = define(project, mock), Item.objects.order_by("pk")
    Item.objects.filter(pk=gone.pk).update(purged=1)
    land = engine.Engine._land

    def purge_then_land(self, future):
        Item.objects.filter(pk=late.pk).update(purged=2)
        land(self, future)

    monkeypatch.setattr(engine.Engine, "_land", purge_then_land)
    run(version)
    assert [call.slot("prompt") for call in mock.calls] == ["Question 1?"] * 2
    assert set(Answer.objects.values_list("reply", "request")) == {("", "")}
    assert set(Verdict.objects.values_list("rationale", "value")) == {("", "a")}


def test_a_plain_completion_stores_nothing(mock):
    version = define(data.load(data.pairs(1)), mock)
    (completion,) = providers.complete(version.endpoint, [providers.Request("m", "", "Steps?")])
    assert completion.text.startswith("1. Read") and not Answer.objects.exists()


def test_an_example_purged_during_a_run_stops_being_sent_and_no_reply_keeps_it(mock, monkeypatch):
    monkeypatch.setattr(answers, "_ITEMS_A_READ", 1)
    project = data.load(data.singles(20))
    example = next(item for item in Item.objects.all() if item.split == "dev")
    taught = [{"item": example.pk, "criterion": project.criteria.get().pk, "value": "pass"}]
    version = define(project, mock, examples=taught, samples=1, endpoint={"concurrency": 1})
    mock.script = lambda call: f"{'Like the example.' * ('An example' in call.system)}\nVerdict: [[pass]]"

    def purging(cases):
        first = next(cases)
        Item.objects.filter(pk=example.pk).update(purged=1)
        yield first
        yield from cases

    others = Item.objects.exclude(pk=example.pk).values_list("pk", flat=True)[:2]
    engine.Engine(version, Shelf(version)).run(purging(answers.cases(version, list(others))))
    assert ["An example" in call.system for call in mock.calls] == [True, False]
    assert [answer.reply.strip() for answer in Answer.objects.order_by("pk")] == ["", "Verdict: [[pass]]"]
