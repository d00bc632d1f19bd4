import html
import re

import pytest

from annotations import rulings
from annotations.models import Item, Project
from calibrate.reports import listing
from calibrate.routing import corrections
from tests import data
from tests.data import label, load, pairs, verdict

EVERYTHING = "reveal=unlabelled&reveal=test"


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(listing, "SEARCH_SECONDS", 1e9)


def listed(page):
    return [int(row["item"].key.removeprefix("item-")) for row in page.context["rows"]]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", [1]),
        ("show=all", [0, 1, 2, 3]),
        ("q=banana+2", [2]),
        ("q=banana&show=labelled", [0, 1]),
        ("q=%22привет%22", [3]),
        ("q=prompt", []),
        ("q=%25", []),
        ("show=agree", [0]),
        ("show=unlabelled", [2, 3]),
        ("show=no_verdict", [3]),
        ("model=other&category=odd", [3]),
        ("verdict=a&label=a", [0]),
        ("low=0&high=0.1", [0, 1, 2]),
        ("show=all&low=x&page=99&q=%00&after=x&found=1-x", [0, 1, 2, 3]),
        (f"q=a&after={10**30}&found={10**17}", []),
    ],
)
def test_the_item_list_filters(db, signed_in, query, expected):
    items = [*pairs(3), pairs(1, 3)[0] | {"prompt": 'Say "Привет"', "model_b": "other", "category": "odd"}]
    project = load(items + [verdict(n, "a", rationale=f"Why {n}") for n in range(3)] + [label(0, "a"), label(1, "b")])
    page = signed_in(project).get(f"/p/p/items?{query}&{EVERYTHING}")
    assert listed(page) == expected
    assert all(f"Why {n}" in page.text for n in expected if n < 3)


@pytest.mark.parametrize("show", ["all", "labelled"])
@pytest.mark.parametrize("word", ["banana", "banana+7", "cherry"])
def test_a_long_search_goes_on_until_it_has_found_what_a_short_one_does(db, signed_in, monkeypatch, show, word):
    load(pairs(5), "other")
    client = signed_in(load(pairs(80) + [label(n, "a") for n in range(80)]))
    monkeypatch.setattr(listing, "SEARCH_SECONDS", -1)
    monkeypatch.setattr(listing, "FIRST_STRETCH", 13)
    query, found, steps = f"?q={word}&show={show}", [], 0
    while query:
        page, steps = client.get(f"/p/p/items{query}"), steps + 1
        searching, following = re.search('hx-get="(.*?)"', page.text), re.search('href="([^"]*)">Next', page.text)
        found += [] if searching else listed(page)
        query = (link := searching or following) and html.unescape(link[1])
    assert steps > 5
    assert found == {"banana": list(range(80)), "banana+7": [7, *range(70, 80)], "cherry": []}[word]


def test_a_search_cannot_be_made_to_list_the_items_of_another_project(db, signed_in):
    load(pairs(1))
    load(pairs(1, 1), "other")
    load(pairs(1, 2))
    theirs = Item.objects.get(key="item-1").pk
    assert listed(signed_in(Project.objects.get(slug="p")).get(f"/p/p/items?q=apple&found={theirs}")) == [0, 2]


def test_verdicts_are_held_back_where_they_would_unblind_a_label_or_leak_the_test_split(db, signed_in):
    rows = [verdict(n, "a", rationale=f"Why {n}.") for n in range(24)] + [label(n, "b") for n in range(16)]
    client, items = signed_in(load(pairs(24) + rows)), list(Item.objects.order_by("pk"))
    dev, test = ([n for n in range(16) if items[n].split == split] for split in ("dev", "test"))
    assert dev and test
    for reveal, shown in {"": dev, "test": range(16), "unlabelled": [*dev, *range(16, 24)]}.items():
        table = client.get(f"/p/p/items?show=all&reveal={reveal}").text
        assert [n for n in range(24) if f"Why {n}." in table] == list(shown)
        assert table.count('<span class="tag">a</span>') == len(shown)
        pages = [client.get(f"/p/p/items/{item.pk}?reveal={reveal}").text for item in items]
        assert [n for n in range(24) if f"Why {n}." in pages[n]] == list(shown)
    for query in ("", "show=disagree", "verdict=a&label=b", "show=disagree&q=apple"):
        page = client.get(f"/p/p/items?{query}")
        assert listed(page) == dev
        assert f"{len(test)} more are held back" in page.text


def test_a_label_is_held_back_from_a_lead_who_may_give_the_second(db, signed_in):
    project = load([*pairs(1), verdict(0, "a", rationale="Why")])
    Project.objects.update(labels_per_item=2)
    person, lead = data.annotator(project), data.member(project, "lead", "lead")
    data.annotator(project, "second")
    data.work(person, 1)
    item, client = Item.objects.get(), signed_in(project)
    assert not re.search("Why|model-apple", client.get("/p/p/items?show=all&reveal=test").text)
    assert not re.search("Why|annotator-1|model-apple", client.get(f"/p/p/items/{item.pk}?reveal=test").text)
    given = f"/p/p/items?show=all&label={item.labels.get().value}"
    assert (listed(client.get(given)), listed(client.get(f"{given}&reveal=unlabelled"))) == ([], [0])
    rulings.ask_again(item, lead)  # From now on the queue passes the lead over.
    assert len(re.findall("Why|annotator-1", client.get(f"/p/p/items/{item.pk}?reveal=test").text)) == 2


def test_predictions_in_the_test_split_have_no_label_to_hold_back(db, signed_in, monkeypatch):
    project = load(pairs(12) + data.both_orders(12))
    monkeypatch.setattr(
        corrections, "applied", lambda *_: dict.fromkeys(Item.objects.values_list("pk", flat=True), "b")
    )
    assert {item.split for item in Item.objects.all()} == {"dev", "test"}
    assert listed(signed_in(project).get("/p/p/items?show=predicted&reveal=unlabelled")) == list(range(12))
