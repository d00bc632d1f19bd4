"""Imports large enough that, on PostgreSQL, a second connection writes while the first reads on."""

import threading

import pytest

from annotations import bulk, db
from annotations.errors import InputError
from annotations.models import Content, Item
from calibrate.files import staging
from judges.models import Verdict
from tests import data
from tests.data import singles, verdict

pytestmark = pytest.mark.django_db(transaction=True)
COUNT = db.CHUNK + 500


@pytest.mark.parametrize("remembered", [0, 10, 10 * COUNT])
def test_repeats_across_chunks_count_once_and_every_item_keeps_its_own_text(monkeypatch, remembered):
    monkeypatch.setattr(staging, "_REMEMBERED", remembered)
    rows = [row | {"response": f"Reply to {row['id']}"} for row in singles(COUNT)]
    said = [verdict(n, "pass") for n in range(COUNT)]
    found = data.load([*rows, *rows[:150], *rows[-150:], *said, *said[:300]]).imported
    assert (found.items, found.known_items, found.verdicts, found.known_verdicts) == (COUNT, 300, COUNT, 300)
    assert all(c.texts.responses == [f"Reply to {c.item.key}"] for c in Content.objects.select_related("item"))
    assert not Item.objects.filter(priority=None).exists()


def test_a_criterion_that_only_a_late_chunk_has_verdicts_on_orders_every_item():
    said = [verdict(n, "pass", criterion="safe") for n in range(COUNT)]
    data.load([*singles(COUNT), *said, verdict(COUNT - 1, "pass", criterion="kind")])
    priorities = dict(Item.objects.values_list("key", "priority"))
    assert priorities["item-0"] == priorities[f"item-{COUNT - 2}"] > priorities[f"item-{COUNT - 1}"]


def test_the_first_fault_is_the_one_reported_and_nothing_is_left():
    rows = [*singles(300), singles(1)[0] | {"response": "Another"}, *singles(COUNT, 300), verdict(0, "pass", order="?")]
    with pytest.raises(InputError, match=r"line 301.*different text"):
        data.load(rows)
    assert not (Item.stored.exists() or Content.objects.exists() or Verdict.stored.exists())
    assert not any(thread.name.startswith("writer") for thread in threading.enumerate())


def test_among_finds_ids_that_need_escaping():
    keys = ["NULL", "a,b", "{x}", "é 🙂", "%s", "007", 'a"b', "a\\b", "a\nb"]
    data.load([singles(1)[0] | {"id": key} for key in [*keys, "other"]])
    for asked in ([], keys[:6], keys):
        assert sorted(Item.objects.filter(bulk.among("key", asked)).values_list("key", flat=True)) == sorted(asked)
