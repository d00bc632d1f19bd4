import hashlib
import json
import time

import pytest
from django.core.management import CommandError, call_command
from django.urls import reverse

from annotations import erasing
from annotations.errors import InputError
from annotations.models import Annotator, Criterion, Event, Item, Label, Project
from calibrate import jobs
from calibrate.files import exports
from calibrate.gold import Filters
from calibrate.goldsets import differences, sets
from calibrate.models.gold import GoldRow, GoldSet
from calibrate.models.jobs import Job
from calibrate.web import gold as pages
from tests import data
from tests.gold.helpers import exported, rows, team_project, votes


@pytest.fixture
def project(db):
    return team_project()


def freeze(project, name="v1", **filters):
    return sets.freeze(project, name, Filters(**filters))


def test_a_frozen_set_downloads_byte_for_byte_the_same_after_everything_changes(project):
    gold_set = freeze(project)
    asked = [(format, named) for format in exports.FORMATS for named in (False, True)]
    before = [exported(project, format, "v1", named=named) for format, named in asked]
    card, today = sets.markdown(gold_set), exported(project)
    assert hashlib.sha256(before[0]).hexdigest() == gold_set.sha256
    assert before[0] == today

    data.load([*votes(0, "b", "b", "b"), *votes(5, "a"), data.pairs(1, 9)[0] | {"source": "new"}, *votes(9, "a")])
    Annotator.objects.filter(name="panel-2").update(set_aside=True, name="renamed")
    Criterion.objects.update(question="Another question?")
    Project.objects.update(name="Renamed", guidelines="New")
    time.sleep(2.1)  # A workbook's times count in steps of two seconds.

    assert exported(project) != today
    assert [exported(project, format, "v1", named=named) for format, named in asked] == before
    assert sets.markdown(sets.find(project, "v1")) == card


def test_the_same_labels_give_the_same_hash(project):
    assert freeze(project).sha256 == freeze(project, "v2").sha256 != freeze(project, "v3", min_agreement=1).sha256


@pytest.mark.parametrize(
    ("filters", "kept"),
    [
        ({}, [0, 1, 2, 3]),
        ({"min_agreement": 1}, [0, 2, 3]),
        ({"min_agreement": 0.67}, [0, 1, 2, 3]),
        ({"min_agreement": 0.7, "min_annotators": 2}, [0, 2]),
        ({"categories": ["code"]}, [2, 3]),
        ({"criteria": ["overall"], "min_annotators": 3}, [0, 1]),
    ],
)
def test_filters(project, filters, kept):
    freeze(project, **filters)
    assert [row["id"] for row in rows(project, gold_set="v1")] == [f"item-{n}" for n in kept]


@pytest.mark.parametrize(
    ("name", "filters", "message"),
    [
        ("v1", {}, "already a gold set"),
        ("a/b", {}, "cannot name"),
        ("current", {}, "cannot name"),
        ("v2", {"categories": ["math"]}, "Choose from: code, maths"),
        ("v2", {"criteria": ["tone"]}, "Choose from: overall"),
        ("v2", {"min_agreement": 80}, "from 0 to 1"),
        ("v2", {"min_agreement": float("nan")}, "from 0 to 1"),
        ("v2", {"min_annotators": 4}, "Loosen the filters"),
    ],
)
def test_a_refused_freeze_leaves_nothing(project, name, filters, message):
    freeze(project)
    with pytest.raises(InputError, match=message):
        freeze(project, name, **filters)
    assert (GoldSet.objects.count(), GoldRow.objects.count()) == (1, 4)


def test_a_purge_during_a_freeze_undoes_it(project):
    def purge_now(_):
        ids = list(Item.objects.filter(key="item-0").values_list("pk", flat=True))
        erasing.erase(project, ids)
        sets.erase(project, ids, "Purged.")

    with pytest.raises(InputError, match="purged while"):
        sets.freeze(project, "v1", Filters(), progress=purge_now)
    assert not GoldSet.objects.exists() and not GoldRow.objects.exists()


def test_a_questions_items_stay_in_one_split_in_every_version(db):
    items = [item | {"group": f"question-{n % 20}"} for n, item in enumerate(data.pairs(60))]
    project = data.load([*items[:40], *(data.label(n, "a") for n in range(40))])
    freeze(project)
    data.load([*items[40:], *(data.label(n, "a") for n in range(40, 60))], batch="later")
    freeze(project, "v2")
    groups = {
        (name, split): {row["group"] for row in rows(project, gold_set=name, split=split)}
        for name in ("v1", "v2")
        for split in ("dev", "test")
    }
    assert groups["v1", "dev"] == groups["v2", "dev"] != set()
    assert groups["v1", "test"] == groups["v2", "test"] == {item["group"] for item in items} - groups["v1", "dev"]
    assert sets.card_of(sets.find(project, "v2")).splits["dev"] == 3 * len(groups["v2", "dev"])


def test_annotators_are_pseudonymous_unless_asked_for(project):
    gold_set = freeze(project)
    assert "panel-" not in exported(project, gold_set="v1").decode() + sets.markdown(gold_set) + gold_set.card
    for name in ("", "v1"):
        first, second, *_ = rows(project, gold_set=name)
        assert [vote["annotator"] for vote in first["votes"]] == [vote["annotator"] for vote in second["votes"]]
        named = rows(project, gold_set=name, named=True)[1]["votes"]
        assert {vote["annotator"]: vote["label"] for vote in named} == {"panel-1": "b", "panel-2": "b", "panel-3": "a"}
    assert "with annotators' names" in Event.objects.first().text


def test_a_ruling_settles_a_dispute_and_is_no_vote(project):
    for key in ("item-4", "item-5"):
        item, criterion, lead = Item.objects.get(key=key), Criterion.objects.get(), data.annotator(project, "lead")
        Label.objects.create(item=item, criterion=criterion, annotator=lead, value="b", source=Label.Source.RULING)
    found = [(r["label"], r["ruled"], r["annotators"], len(r["votes"]), r["agreement"]) for r in rows(project)[-2:]]
    assert found == [("b", True, 2, 2, 0.5), ("b", True, 0, 0, None)]
    assert sets.card_of(freeze(project)).criteria[0].ruled == 2


def test_the_card_counts_agreement_before_the_filter_flatters_it(project):
    card = sets.card_of(freeze(project, min_agreement=1))
    reported = data.figures(project)["annotator_alpha"]
    assert (card.criteria[0].alpha.value, card.criteria[0].alpha.n) == (reported.value, 4)
    assert card.left_out == {"filtered": 1, "disputed": 1}
    assert [person.labels for person in card.annotators] == [3, 2, 1]
    assert card.criteria[0].labels == [("a", 2), ("tie", 1)]


def test_the_card_tells_routed_items_from_random_ones(db):
    project = data.load([*data.pairs(40), *data.both_orders(40, conflicted=range(20))])
    Project.objects.update(audit_share=0.25)
    data.work(data.annotator(project), 8)
    gold_set = freeze(project)
    assert sets.card_of(gold_set).chosen == {"routed": 6, "audit": 2}
    assert "harder than the rest" in sets.markdown(gold_set)
    assert "no overlap" in sets.markdown(gold_set)


def test_differences(project):
    freeze(project)
    data.load([*votes(0, "b", "b"), *votes(3, "a", "b"), *votes(5, "tie")])
    freeze(project, "v2")
    for new in ("v2", "current"):
        found = differences.between(project, "v1", new)
        assert found.counts == {"changed": 1, "removed": 1, "added": 1, "unchanged": 2}
        expected = [("item-0", "a", "b"), ("item-3", "a", None), ("item-5", None, "tie")]
        assert [(change.id, change.before, change.after) for change in found.changes] == expected
    assert differences.between(project, "v1", limit=1).counts == found.counts
    assert not differences.between(project, "v2").changes


def test_by_page(project, signed_in):
    client = signed_in(project)
    assert "Freeze a set" in client.get("/p/p/gold").text
    page = client.post("/p/p/gold", {"name": "v1", "min_agreement": "1", "categories": ["code"]}, follow=True)
    assert "2 labels on 2 items" in page.text
    assert "already a gold set" in client.post("/p/p/gold", {"name": "v1"}).text
    file = client.get("/p/p/gold/sets/v1/download?format=jsonl&split=&criterion=").getvalue()
    assert hashlib.sha256(file).hexdigest() in page.text
    assert "No label has changed" in client.get("/p/p/gold/sets/v1/changes").text
    data.load(votes(5, "a"))
    assert "item-5" in client.get("/p/p/gold/sets/v1/changes").text
    client.post("/p/p/gold/sets/v1/withdraw", {"reason": "Wrong rubric"})
    assert "was withdrawn" in client.get("/p/p/gold/sets/v1/download", follow=True).text
    assert "Wrong rubric" in client.get("/p/p/gold/sets/v1/card.md").text
    done = Event.objects.filter(actor="lead@example.com").order_by("pk")
    assert [event.text.split()[0] for event in done] == ["Froze", "Exported", "Withdrew"]


def test_a_large_set_is_frozen_by_a_worker(project, signed_in, monkeypatch):
    monkeypatch.setattr(pages, "INLINE_LABELS", 1)
    client = signed_in(project)
    status = client.post("/p/p/gold", {"name": "v1"}).url
    assert "Waiting for a worker" in client.get(status).text
    jobs.perform.call(Job.objects.get(key="v1").pk)
    assert client.get(status).url == "/p/p/gold/sets/v1"
    assert len(rows(project, gold_set="v1")) == 4


def test_by_api(project, api):
    client, base = api(project), "/api/v1/projects/p"
    made = client.post(f"{base}/gold-sets", {"name": "v1", "category": ["maths"]}, "application/json")
    assert (made.status_code, made.json()["card"]["size"]) == (201, 2)
    assert client.post(f"{base}/gold-sets", {"name": "v2", "categories": ["x"]}, "application/json").status_code == 422
    assert client.get(f"{base}/gold-sets").json() == {"gold_sets": [client.get(f"{base}/gold-sets/v1").json()]}
    assert hashlib.sha256(client.get(f"{base}/export?set=v1").getvalue()).hexdigest() == made.json()["sha256"]
    assert client.get(f"{base}/export?format=dpo")["Calibrate-Left-Out"].startswith(
        "1 on which people are split, 1 tied"
    )
    assert made.json()["sha256"] in client.get(f"{base}/gold-sets/v1/card.md").text
    assert client.get(f"{base}/gold-sets/v1/diff").json()["unchanged"] == 2
    assert client.post(f"{base}/gold-sets/v1/withdraw", {"reason": "Leaked"}, "application/json").json()["withdrawn"]
    assert "Leaked" in client.get(f"{base}/export?set=v1").json()["error"]


def test_by_command(project, capsys, tmp_path):
    def run(*arguments):
        call_command(*arguments)
        return capsys.readouterr().out

    sha256 = run("gold", "freeze", "p", "v1", "--min-annotators", "2").split()[-1]
    run("export", "p", "--set", "v1", "-o", tmp_path / "v1.jsonl")
    assert hashlib.sha256((tmp_path / "v1.jsonl").read_bytes()).hexdigest() == sha256
    assert sha256[:12] in run("gold", "list", "p") and sha256 in run("gold", "card", "p", "v1")
    data.load(votes(5, "a", "a"))
    assert "item-5" in run("gold", "diff", "p", "v1")
    assert json.loads(run("gold", "diff", "p", "v1", "--json"))["added"] == 1
    run("gold", "withdraw", "p", "v1", "--reason", "Leaked")
    with pytest.raises(CommandError, match="Leaked"):
        run("export", "p", "--set", "v1", "-o", tmp_path / "v1.jsonl")
    assert hashlib.sha256((tmp_path / "v1.jsonl").read_bytes()).hexdigest() == sha256


def test_no_page_of_a_set_opens_to_an_annotator_or_outsider(project, signed_in):
    freeze(project)
    annotator, outsider = signed_in(project, "a", "annotator"), signed_in(data.load(data.pairs(1), slug="q"), "o")
    for pattern in pages.urlpatterns:
        samples = {"name": "v1", "pk": 1, "format": "csv"}
        url = reverse(pattern.name, kwargs={"slug": "p"} | {key: samples[key] for key in pattern.pattern.converters})
        method = "post" if url.endswith("withdraw") else "get"
        assert [getattr(client, method)(url).status_code for client in (annotator, outsider)] == [403, 404], url
    assert outsider.get("/p/q/gold/sets/v1").status_code == 404


@pytest.mark.parametrize(
    "text", ["\0", "\ud800", "x" * 5000, "..", "\n"], ids=["nul", "surrogate", "long", "dots", "line"]
)
def test_odd_text_in_any_field_is_refused_or_kept_and_never_crashes(project, api, text):
    client, base = api(project), "/api/v1/projects/p"
    freeze(project)
    bodies = [("gold-sets", {"name": f"by-{key}", key: text}) for key in ("name", "description", "batch", "split")]
    bodies += [("gold-sets", {"name": "v2", key: [text]}) for key in ("criterion", "category")]
    bodies += [("gold-sets/v1/withdraw", {"reason": text}), ("purge", {"ids": [text]})]
    for path, body in [*bodies, ("purge", {"older_than": 1, "batch": text})]:
        assert client.post(f"{base}/{path}", body, "application/json").status_code in (200, 201, 422), body
    for key in ("format", "set", "batch", "criterion", "category", "split"):
        assert client.get(f"{base}/export", {key: text.encode(errors="replace")}).status_code == 422


def test_the_page_says_that_training_files_leave_out_ties(db, signed_in):
    assert "leave out ties" in signed_in(team_project()).get("/p/p/gold").text
