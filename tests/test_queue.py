import json
from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from annotations import erasing, labelling, queue, schedule, team
from annotations.budget import Budget
from annotations.errors import InputError
from annotations.models import Batch, Item, Label, Project, Task
from annotations.queue import Idle
from calibrate.configuration import configure
from calibrate.routing import refresh
from tests import data
from tests.data import annotator, answer, both_orders, load, member, pairs, take, work


def play(audit_order, priority_order, share, tasks):
    served, streams, claimed = [], [], []
    for turn in range(1, tasks + 1):
        fresh = (item for item in audit_order if item not in served)
        unclaimed = ((item, item not in served) for item in priority_order if item not in claimed)
        pick = schedule.pick(turn, share, fresh, unclaimed)
        served.append(pick.item)
        streams.append(pick.stream)
        claimed += pick.claims
    return served, streams, claimed


def expire(task):
    Task.objects.filter(pk=task.pk).update(expires=timezone.now() - timedelta(seconds=1))


def settings(project, **changes):
    configure(project, {key: str(value) for key, value in changes.items()})
    refresh.route(project)


def test_the_reference_trace():
    case = json.loads(data.shared("reference_values.json").read_text())["queue_trace"]
    given_, expected = case["input"], case["expected"]
    played = play(given_["audit_order"], given_["priority_order"], given_["audit_share"], given_["tasks"])
    assert played == (expected["served"], expected["streams"], expected["claimed"])


@given(st.permutations(range(20)), st.sampled_from([0, 0.1, 0.25, 0.5, 1]), st.integers(1, 20))
def test_claims_are_a_prefix_of_the_priority_order_whatever_the_audit_took(audit_order, share, tasks):
    served, streams, claimed = play(audit_order, range(20), share, tasks)
    assert claimed == list(range(len(claimed)))
    assert len(set(served)) == tasks
    assert streams.count("audit") == int(tasks * share)


def test_the_most_uncertain_come_first_with_the_audit_between(db):
    project = load(pairs(40) + both_orders(40, conflicted=range(30, 40)) + [data.verdict(40, None)] + pairs(1, 40))
    settings(project, strategy="entropy")
    keys = work(annotator(project), 9)
    assert keys[0] == "item-40"
    assert all(30 <= int(key[5:]) < 40 for key in keys[2::2])
    by_u = Item.objects.order_by("u").values_list("key", flat=True)
    assert keys[1::2] == [key for key in by_u if key not in keys[::2]][:4]


def test_among_equal_entropies_the_smaller_score_gap_comes_first(db):
    scored = [data.verdict(n, "a", score_a=5 + gap, score_b=5) for n, gap in enumerate([3, 1, 4, 2])]
    project = load(pairs(4) + scored)
    settings(project, audit_share=0, strategy="entropy")
    assert work(annotator(project), 4) == ["item-1", "item-3", "item-0", "item-2"]


def test_with_no_signal_every_task_is_an_audit(db):
    project = load(pairs(20) + both_orders(20))
    assert work(annotator(project), 8) == list(Item.objects.order_by("u").values_list("key", flat=True)[:8])
    assert not Item.objects.filter(claim__isnull=False).exists()


def test_the_audit_eases_for_good_once_accuracy_is_known_well(db):
    known = [data.label(n, "a") for n in range(200)]
    project = load(pairs(400) + both_orders(400, conflicted=[399]) + known, labels_random=True)
    work(annotator(project), 2)
    refresh.route(project)
    assert Batch.objects.get().precise


def test_asking_again_gives_the_same_task_and_another_person_another(db):
    project = load(pairs(3))
    one, two = annotator(project, "one"), annotator(project, "two")
    assert take(one) == take(one)
    assert take(one).item != take(two).item


def test_an_expired_lease_returns_first_and_a_late_label_is_kept(db):
    project = load(pairs(5))
    slow, quick = annotator(project, "slow"), annotator(project, "quick")
    left = take(slow)
    expire(left)
    again = take(quick)
    assert again.item == left.item
    answer(again, "a")
    answer(left, "b")
    assert sorted(left.item.labels.values_list("value", flat=True)) == ["a", "b"]


def test_someone_who_comes_back_gets_their_own_task_with_the_same_sides(db):
    person = annotator(load(pairs(5)))
    task = take(person)
    expire(task)
    assert (take(person).pk, take(person).swapped) == (task.pk, task.swapped)


def test_a_repeat_is_one_label_and_a_change_keeps_its_history(db):
    project = load(data.singles(2), scale="1-5")
    task = take(annotator(project))
    for value in (2, 2, 4, 4):
        answer(task, value, seconds=5)
    assert list(Label.objects.order_by("pk").values_list("value", "current")) == [("2", False), ("4", True)]
    assert (Batch.objects.get().tasks_done, Batch.objects.get().seconds) == (1, 10)
    assert data.figures(project)["labels"].value == 1


def test_sides_are_shuffled_recorded_and_undone(db):
    person = annotator(load(pairs(40)))
    for _ in range(40):
        task = take(person)
        first = labelling.shown_texts(task).responses[0]
        labelling.label(task, {"overall": "first" if first.startswith("Apple") else "second"})
    assert set(Label.objects.values_list("value", "swapped")) == {("a", True), ("a", False)}


def test_undo_withdraws_the_label_and_its_charge(db):
    person = annotator(load(pairs(3)))
    task = take(person)
    answer(task, "a")
    labelling.undo(task)
    labelling.undo(task)
    assert take(person) == task
    assert list(Label.objects.values_list("current", flat=True)) == [False]
    assert Batch.objects.get().tasks_done == 0


@pytest.mark.parametrize("values", [{}, {"overall": "a"}, {"other": "tie"}, {"overall": "tie", "other": "tie"}])
def test_a_wrong_answer_is_refused_and_stores_nothing(db, values):
    task = take(annotator(load(pairs(1))))
    with pytest.raises(InputError, match="overall"):
        labelling.label(task, values)
    assert not Label.objects.exists()


def test_a_skipped_item_goes_to_others_until_three_have_skipped_it(db):
    project = load(pairs(1))
    for name in ("one", "two", "three"):
        person = annotator(project, name)
        labelling.skip(take(person))
        assert not queue.deal(person).tasks
    assert queue.deal(annotator(project, "four")).idle == Idle.LABELLED


def test_three_labels_come_from_three_people(db):
    project = load(pairs(1))
    settings(project, labels_per_item=3)
    people = [annotator(project, f"person-{n}") for n in range(4)]
    work(people[0], 1)
    assert queue.deal(people[0]).idle == Idle.OTHERS
    held = [take(person) for person in people[1:3]]
    assert queue.deal(people[3]).idle == Idle.HELD
    for task in held:
        answer(task, "a")
    assert queue.deal(people[3]).idle == Idle.LABELLED


def test_one_annotator_never_stalls_and_a_second_supplies_the_overlap(db):
    project = load(pairs(200))
    first = annotator(project, "first")
    work(first, 200)
    assert queue.deal(first).idle == Idle.LABELLED
    second = annotator(project, "second")
    wanting = Item.objects.filter(wanted=1).count()
    assert 10 <= wanting <= 32
    work(second, wanting)
    assert queue.deal(second).idle == Idle.LABELLED


def test_each_reason_for_an_empty_queue_is_its_own(db):
    project = Project.objects.create(slug="p", name="p")
    one, two = annotator(project, "one"), annotator(project, "two")
    assert queue.deal(one).idle == Idle.NO_ITEMS
    settings(load(pairs(10)), budget=1)
    task = take(one)
    assert queue.deal(two).idle == Idle.HELD
    answer(task, "a")
    assert queue.deal(two).idle == Idle.BUDGET
    assert not any("finished" in reason for reason in Idle)


@pytest.mark.parametrize(
    ("changes", "labels"),
    [
        ({"budget": 0.2}, 10),
        ({"budget": "20%"}, 10),
        ({"budget": 7}, 7),
        ({"budget": "$3", "price_per_label": 0.5}, 6),
        ({"budget": "$1", "hourly_rate": 36}, 10),
    ],
)
def test_the_budget_is_a_hard_cap(db, changes, labels):
    project = load(pairs(50))
    settings(project, **changes)
    person = annotator(project)
    work(person, labels)
    assert queue.deal(person).idle == Idle.BUDGET


@pytest.mark.parametrize("text", ["-1", "1.5", "120%", "$5%", "lots", "1e3", "nan", "1,000"])
def test_what_is_not_a_budget_is_refused(text):
    with pytest.raises(InputError, match="not a budget"):
        Budget.parse(text)


def test_the_newest_batch_is_served_first_and_has_its_own_budget(db):
    load(pairs(10), batch="last week")
    project = load(pairs(10), batch="this week")
    settings(project, budget=2)
    person = annotator(project)
    work(person, 4)
    batches = Label.objects.order_by("pk").values_list("item__batch__name", flat=True)
    assert list(batches) == ["this week"] * 2 + ["last week"] * 2
    assert queue.deal(person).idle == Idle.BUDGET


def test_items_with_imported_labels_are_passed_free(db):
    labels = [data.label(n, "a") for n in range(97)]
    person = annotator(load(pairs(100) + both_orders(100, conflicted=range(98)) + labels))
    assert sorted(work(person, 3)) == ["item-97", "item-98", "item-99"]
    assert queue.deal(person).idle == Idle.LABELLED


def test_an_erased_item_leaves_the_queue(db):
    project = load(pairs(3))
    person = annotator(project)
    held = take(person)
    kept = Item.objects.exclude(pk=held.item_id).first()
    erasing.erase(project, Item.objects.exclude(pk=kept.pk).values_list("pk", flat=True))
    assert work(person, 1) == [kept.key]
    assert queue.deal(person).idle == Idle.LABELLED
    assert labelling.shown_texts(held).responses == [erasing.ERASED] * 2


@pytest.mark.parametrize("started", [annotator, member])
@pytest.mark.parametrize("budget", ["20%", "30"])
def test_a_quick_annotator_leaves_the_others_their_part_of_the_budget(db, budget, started):
    project, names = load(pairs(50)), ["one", "two", "three"]
    settings(project, budget=budget, labels_per_item=3)
    for name in names:
        started(project, name)
    for name in names:
        work(person := annotator(project, name), 10)
        assert queue.deal(person).idle == (Idle.KEPT if budget == "30" and name != "three" else Idle.BUDGET)
    assert Label.objects.values("item").distinct().count() == 10


def test_no_budget_is_kept_for_someone_who_is_set_aside(db):
    project = load(pairs(50))
    settings(project, budget="30", labels_per_item=2)
    team.set_aside(annotator(project, "careless"), True, None)
    assert len(work(annotator(project), 30)) == 30


def test_a_share_counts_labelled_items_so_overlap_and_skips_do_not_use_it_up(db):
    project = load(pairs(100))
    settings(project, budget="50%", overlap="50%")
    people = [annotator(project, name) for name in ("one", "two")]
    for person in people:
        labelling.skip(take(person))
    while tasks := [task for person in people for task in queue.deal(person).tasks]:
        for task in tasks:
            answer(task, "a")
    assert Label.objects.values("item").distinct().count() == 50 < Label.objects.count()


def test_a_closed_page_gives_its_items_back_soon(db):
    person = annotator(load(pairs(2)))
    take(person)
    queue.release(person)
    assert Task.objects.get().expires < timezone.now() + timedelta(minutes=1)
    take(person)
    assert Task.objects.get().expires > timezone.now() + timedelta(minutes=10)


def test_an_archived_projects_labels_cannot_change(db):
    task = take(annotator(load(pairs(2))))
    Project.objects.update(archived=True)
    answer(task, "a")
    for change in (lambda: answer(task, "b"), lambda: labelling.undo(task)):
        with pytest.raises(InputError, match="archived"):
            change()


def test_a_label_can_bring_the_next_task_in_the_same_call(db, api):
    project = load(pairs(2) + both_orders(2))
    client = api(project, "one", "annotator")

    def label(task, value="tie", **more):
        body = {"values": {"overall": value}, **more}
        return client.post(f"/api/v1/tasks/{task['id']}/label", body, "application/json").json()

    first = client.post("/api/v1/projects/p/next").json()["task"]
    assert "not a value" in label(first, "best", next=True)["error"]
    assert (Task.objects.count(), Label.objects.count()) == (1, 0)
    second = label(first, next=True)["task"]
    assert second["prompt"] != first["prompt"]
    assert label(first, next=True)["task"] == second == client.post("/api/v1/projects/p/next").json()["task"]
    assert label(second) == {"stored": True}
    assert label(second, next=True) == {"stored": True, "task": None, "reason": Idle.LABELLED}
    assert Label.objects.count() == 2
