import json

import numpy as np
import pytest
from django.core.management import call_command

from annotations import labelling, queue, rulings
from annotations.models import Item, Label, Project
from benchmarks import annotator_flags
from calibrate.configuration import configure
from calibrate.reports.team import GUESSING, ONE_SIDE, team
from tests import data
from tests.data import annotator, answer, both_orders, figures, label, load, pairs, take, work


def quality(project):
    return {person.name.split("@")[0]: person for person in team(project, project.criteria.get().pk).people}


def test_pandalm_annotators_agree_as_published(db, capsys, signed_in):
    call_command("import", "p", data.shared("data/pandalm"))
    capsys.readouterr()
    call_command("team", "p", "--json")
    found = json.loads(capsys.readouterr().out)
    assert [round(pair["kappa"]["value"], 4) for pair in found["pairs"]] == [0.8520, 0.8789, 0.8617]
    assert not any(person["flags"] for person in found["people"])
    assert "has not shown that it can stand in" in signed_in(Project.objects.get()).get("/p/p/").text


def test_a_judge_as_good_as_the_annotators_can_stand_in(db, signed_in):
    random = np.random.default_rng(0)
    said = np.where(random.random((4, 80)) < 0.15, "b", "a")
    rows = [label(n, value, f"person-{who}") for who in range(3) for n, value in enumerate(said[who])]
    project = load(pairs(80) + both_orders(80) + rows)
    assert "The judge can stand in for an annotator" in signed_in(project).get("/p/p/").text


def test_careless_annotators_are_flagged_and_careful_ones_are_not():
    flagged = annotator_flags.simulate(runs=60, care=0.85)
    assert min(flagged["random"], flagged["left"]) >= 0.95
    assert flagged["careful"] < 0.05


def test_the_team_page_flags_a_one_sided_annotator_who_can_be_set_aside_and_restored(db, signed_in):
    project = load(pairs(50) + both_orders(50))
    configure(project, {"labels_per_item": "3"})
    one, two, lazy = (annotator(project, name) for name in ("one", "two", "lazy"))
    for person in (one, two):
        work(person, 50, lambda key: "a" if int(key[5:]) % 2 else "b")
    for _ in range(50):
        labelling.label(take(lazy), {"overall": "first"})
    people, client = quality(project), signed_in(project)
    assert (people["lazy"].flags, people["one"].flags) == ([GUESSING, ONE_SIDE], [])
    assert (people["lazy"].first_side.value, people["one"].pace.value) == (1, 10)
    assert ONE_SIDE in client.get("/p/p/team").text

    before, spare = figures(project), annotator(project, "spare")
    client.post(f"/p/p/team/annotators/{lazy.pk}", {"aside": "yes"})
    assert (figures(project)["labels"].value, figures(project)["annotator_alpha"].value) == (100, 1)
    assert Item.objects.filter(wanted=1).count() == 50
    assert queue.deal(lazy).idle == queue.Idle.SET_ASIDE
    client.post(f"/p/p/team/annotators/{lazy.pk}")
    assert figures(project) == before
    assert not queue.deal(spare).tasks


def test_disputes_hold_splits_flags_and_skips_and_hide_the_verdict_until_settled(db, signed_in):
    rows = [data.verdict(n, "pass", "the-judge", rationale="Its reason") for n in range(4)]
    project = load(data.singles(4) + rows + [label(0, "pass", "x"), label(0, "fail", "y"), label(1, "pass", "x")])
    person, client = annotator(project), signed_in(project)
    answer(take(person), "pass", flagged=True, note="Is this right?")
    labelling.skip(take(person))
    waiting = list(rulings.disputes(project))
    assert [item.key for item in waiting] == ["item-0", "item-2", "item-3"]
    pages = [client.get(f"/p/p/team/disputes?after={item.pk - 1}&settled={item.pk}").text for item in waiting]
    assert "Is this right?" in "".join(pages)
    assert not any(secret in "".join(pages) for secret in ("the-judge", "Its reason"))
    for item in waiting:
        page = client.post(
            f"/p/p/team/disputes/{item.pk}", {f"criterion_{project.criteria.get().pk}": "fail"}, follow=True
        )
        assert "the-judge said <strong>pass</strong>" in page.text
    assert "Nothing to settle" in page.text
    assert figures(project, "the-judge")["accuracy"].value == 0.25
    assert waiting[0].labels.count() == 3


def test_corrections_and_second_opinions_are_shown_before_and_after(db, signed_in):
    project = load(pairs(10) + both_orders(10) + [label(n, "b" if n < 2 else "a") for n in range(10)])
    client, (first, second) = signed_in(project), Item.objects.order_by("pk")[:2]
    client.post(f"/p/p/items/{first.pk}/second-look", {f"criterion_{project.criteria.get().pk}": "a"})
    client.post(f"/p/p/items/{second.pk}/second-look", {"ask": ""})
    assert not queue.deal(annotator(project, "lead")).tasks
    assert work(annotator(project), 1) == [second.key]
    seen = client.get("/p/p/").context["seen"]
    assert (seen.before_corrections[0].value, seen.figures["accuracy"].value) == (0.8, 0.9)
    assert list(rulings.disputes(project)) == [second]


@pytest.fixture
def with_gold(db):
    return load(pairs(60) + both_orders(60) + [label(n, "a", who) for n in range(20) for who in "xy"])


def test_checks_and_practice_are_off_by_default(with_gold):
    person = annotator(with_gold)
    for _ in range(30):
        answer(queue.deal(person, practice=True).tasks[0], "a")
    assert set(person.tasks.values_list("purpose", flat=True)) == {"queue"}


def test_checks_measure_the_person_and_never_enter_the_estimates(with_gold):
    configure(with_gold, {"check_share": "50%"})
    keys = work(annotator(with_gold), 30, lambda key: "b" if int(key[5:]) < 20 else "a")
    checks = sum(int(key[5:]) < 20 for key in keys)
    assert checks > 0
    assert (quality(with_gold)["annotator-1"].checks.value, quality(with_gold)["annotator-1"].checks.n) == (0, checks)
    found = figures(with_gold)
    assert (found["labels"].value, found["labelled_accuracy"].value) == (70 - checks, 1)


def test_only_newcomers_practise_and_only_practice_shows_the_answer(with_gold, signed_in):
    configure(with_gold, {"practice": "1"})
    client = signed_in(with_gold, "newcomer", "annotator")
    practice, real = client.get("/p/p/label").context["hand"]["tasks"]
    apple_first = practice["html"].index("Apple") < practice["html"].index("Banana")
    assert practice["practice"] == {"overall": "first" if apple_first else "second"}
    assert "practice" not in real


def test_a_rewording_keeps_labels_and_a_new_meaning_starts_afresh(db, signed_in):
    project = load(pairs(5) + both_orders(5))
    client, person = signed_in(project), annotator(project)

    def edit(guidelines, **more):
        return client.post("/p/p/settings", {"form": "about", "name": "p", "guidelines": guidelines} | more)

    work(person, 2)
    assert "choose one" in edit("Clearer").text
    edit("Clearer", meaning="same")
    work(person, 3)
    late = person.tasks.latest("served")
    assert list(Label.objects.order_by("pk").values_list("rubric", flat=True)) == [1, 1, 2, 2, 2]
    edit("Different", meaning="changed")
    answer(late, "b")
    assert figures(project)["labels"].value == 0
    old = client.get("/p/p/settings/rubrics/2")
    assert "Clearer" in old.text
    assert next(figure.value for _, figure in old.context["figures"] if figure.name == "accuracy") == 1
    work(person, 5, lambda _: "b")
    assert figures(project)["accuracy"].value == 0


def test_a_new_meaning_keeps_the_figures_of_a_batch_beside_an_unlabelled_one(db, signed_in):
    project = load(pairs(40) + both_orders(40), batch="week-1")
    work(annotator(project), 40)
    load(pairs(100) + both_orders(100), batch="week-2")
    client = signed_in(project)
    client.post("/p/p/settings", {"form": "about", "name": "p", "guidelines": "Different", "meaning": "changed"})
    old = client.get("/p/p/settings/rubrics/1")
    assert {batch: f.value for batch, f in old.context["figures"] if f.name == "accuracy"} == {None: None, "week-1": 1}
    assert "Batch week-1" in old.text
    assert "Nobody has labelled under this rubric yet" in client.get("/p/p/team").text


def test_a_split_waits_for_its_last_label_and_a_lead_who_has_ruled_is_not_blind(db):
    project = load(pairs(1))
    configure(project, {"labels_per_item": "3"})
    one, two, lead = (annotator(project, name) for name in ("one", "two", "lead"))
    held = take(lead)
    work(one, 1, lambda _: "a")
    work(two, 1, lambda _: "b")
    assert not rulings.disputes(project)
    rulings.rule(held.item, lead.user, {"overall": "tie"})
    answer(held, "a")
    assert figures(project)["labels"].value == 2


def test_a_spent_share_still_relabels_the_items_of_someone_set_aside(db, signed_in):
    project = load(pairs(10))
    configure(project, {"budget": "20%", "overlap": "0"})
    careless, careful = annotator(project, "careless"), annotator(project, "careful")
    keys = work(careless, 2)
    signed_in(project).post(f"/p/p/team/annotators/{careless.pk}", {"aside": "yes"})
    assert work(careful, 2) == keys


def test_the_team_command_leaves_out_what_was_never_measured(db, capsys):
    data.load(data.pairs(4) + [data.label(n, "ab"[n % 2], who) for n in range(4) for who in ("panel-1", "panel-2")])
    call_command("team", "p")
    table = capsys.readouterr().out
    assert "Agrees with others" in table and "panel-1 and panel-2" in table and "Seconds" not in table
