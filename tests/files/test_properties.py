import json
from contextlib import contextmanager

import pytest
from django.db import transaction
from hypothesis import example, given, settings
from hypothesis import strategies as st

from annotations.models import Project
from tests import data
from tests.files import samples as made
from tests.files.helpers import command, labels, run, texts, verdicts

pytestmark = pytest.mark.django_db

CHAT = made.chat("Hello", "Hi")
AWKWARD = ["=1+1", "'=1", "''-1", "'", "\t", "\r", " ", "NA", "007", "1.0", "true", '"', "[]", "_x000D_", "<r>x</r>"]
any_text = st.text(max_size=12) | st.lists(st.sampled_from([*AWKWARD, json.dumps(CHAT), "\n"]), max_size=3).map("".join)


@contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


@pytest.mark.parametrize("ending", ["jsonl", "csv", "xlsx", "parquet"])
@settings(max_examples=12)
@given(st.lists(st.tuples(any_text | st.just(CHAT), any_text, any_text), min_size=1, max_size=12))
@example([(text, text, text) for text in ["", "\0", json.dumps(CHAT), "'" + json.dumps(CHAT), *AWKWARD]])
def test_export_then_import_returns_the_same_texts_and_labels(tmp_path, ending, rows):
    items = [
        {"id": f"-{n}", "prompt": prompt, "response": response, "reference": reference, "context": [reference, "x"]}
        for n, (prompt, response, reference) in enumerate(rows)
    ]
    said = [
        {"item_id": item["id"], "annotator": "x", "criterion": name, "label": values[n % 2]}
        for n, item in enumerate(items)
        for name, values in {"=tone": ["+warm", "cold"], "safe": ["pass", "fail"]}.items()
    ]
    with rolled_back():
        data.load(items + said)
        command("export", "p", "--format", ending, "-o", tmp_path / f"gold.{ending}")
        run(tmp_path / f"gold.{ending}", project="q")
        assert texts("q") == texts()
        fields = ("item__key", "criterion__name", "value")
        assert set(labels(*fields, project="q")) == set(labels(*fields))


SWAPPED = {"a": "b", "b": "a", "tie": "tie"}
AGREEMENT = ("accuracy", "kappa", "pi", "alpha", "annotator_alpha")
side = st.sampled_from(["a", "b", "tie"])


@settings(max_examples=10)
@given(st.lists(st.tuples(side, side, side, side), min_size=4, max_size=20))
def test_swapping_a_and_b_swaps_the_winners_and_changes_no_agreement(tmp_path, votes):
    def imported(slug, meaning):
        rows = [
            {"id": n, "prompt": f"q{n}", f"response_{meaning['a']}": "x", f"response_{meaning['b']}": "y"}
            | {"judge": "judge", "order": "".join(map(meaning.get, order)), "verdict": meaning[verdict].upper()}
            | {"human_1": meaning[one], "human_2": meaning[two]}
            for n, (first, second, one, two) in enumerate(votes)
            for order, verdict in (("ab", first), ("ba", second))
        ]
        project = Project.objects.create(slug=slug, name=slug, seed="fixed")
        run(made.write_csv(tmp_path / "a.csv", rows), project=slug)
        found = data.figures(project)
        return verdicts("value", project=slug) + labels("value", project=slug), [
            found[name].value for name in AGREEMENT
        ]

    with rolled_back():
        winners, figures = imported("p", {value: value for value in SWAPPED})
        assert imported("q", SWAPPED) == ([SWAPPED[value] for value in winners], pytest.approx(figures))
