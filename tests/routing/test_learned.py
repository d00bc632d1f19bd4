from dataclasses import replace

import numpy as np
import pytest
from django.core.management import call_command
from hypothesis import given
from hypothesis import strategies as st

from annotations.models import Annotator, Criterion, Item, Project
from annotations.texts import Texts
from calibrate import configuration
from calibrate.files import history
from calibrate.models.routing import Fit
from calibrate.reports.frames import Frame
from calibrate.routing import corrections, gathering, learning, priorities, refresh, wording
from calibrate.routing.choices import active_judge
from calibrate.routing.replay import Replay
from tests import data
from tests.routing import made


def project_with(count, settings=(), **options):
    rows, truth = made.rows(count, **options)
    project = data.load(rows)
    configuration.configure(project, dict(settings))
    refresh.route(project)
    return project, truth


def predictions(project):
    found = corrections.applied(Criterion.objects.get(), active_judge(project))
    return {Item.objects.get(pk=pk).key: value for pk, value in found.items()}


@pytest.mark.parametrize(
    ("strategy", "share"), [("entropy", None), ("random", 0.25), ("learned", None), ("learned", 0.25)]
)
def test_replay_and_the_live_queue_serve_the_same_items_in_the_same_order(db, strategy, share):
    project, truth = project_with(150, {"strategy": strategy, "audit_share": str(share)})
    case, keys = made.case_of(project, truth)
    u, v = np.array(Item.objects.order_by("pk").values_list("u", "v")).T
    replay = Replay(case, strategy, share, u, v).until(45)

    assert made.work(project, 45, truth) == [keys[item] for item in replay.served]
    assert [claim or 0 for claim in Item.objects.order_by("pk").values_list("claim", flat=True)] == list(replay.claim)
    changed = np.flatnonzero(replay.delivered() != case.said.verdict)
    assert predictions(project) == {keys[item]: case.scale.values[replay.delivered()[item]] for item in changed}


def test_corrections_raise_the_final_accuracy_and_leave_the_judges_own_figures_alone(db):
    project, truth = project_with(600)
    made.work(project, 120, truth, every=20)
    learned, fit = data.figures(project), Fit.objects.get()
    assert fit.applied
    assert "The judge likes longer responses more than people do." in fit.lessons
    assert learned["predictions"].value == fit.changed > 0
    right = [truth[key] == value for key, value in predictions(project).items()]
    assert np.mean(right) > 0.7

    configuration.configure(project, {"strategy": "entropy"})
    plain = data.figures(project)
    assert not predictions(project)
    assert plain["accuracy"] == learned["accuracy"]
    assert plain["hybrid_accuracy"].value < learned["hybrid_accuracy"].value
    refresh.route(project)
    assert not Fit.objects.exists()
    assert not Item.objects.filter(claim=None, priority__gte=priorities.LEARNED).exists()


def test_a_judge_that_is_always_right_is_not_corrected(db):
    project, truth = project_with(200, bias=0, noise=0)
    made.work(project, 80, truth, every=20)
    assert not Fit.objects.get().applied
    assert not predictions(project)


def test_imported_labels_on_the_judges_mistakes_do_not_teach_that_it_is_always_wrong(db):
    rows = [*data.singles(300), *(data.verdict(n, "pass" if n % 2 else "fail") for n in range(300))]
    project = data.load([*rows, *(data.label(n, "fail" if n % 2 else "pass") for n in range(80))])
    assert not predictions(project)
    made.work(project, 20, {f"item-{n}": "pass" if n % 2 else "fail" for n in range(300)}, every=20)
    assert not predictions(project)


def test_a_fully_labelled_batch_teaches_corrections_for_the_next(db):
    rows, truth = made.rows(300)
    project = data.load([*rows[:600], *made.labels(dict(list(truth.items())[:200]))], batch="first")
    data.load(rows[600:], batch="second")
    assert Fit.objects.get().changed > 5
    assert np.mean([truth[key] == value for key, value in predictions(project).items()]) > 0.7


def test_predictions_that_help_only_on_the_hard_items_are_not_applied(db):
    """In the demo they fix most of the claimed items that they touch, and spoil most of the audited ones."""
    call_command("demo")
    project = Project.objects.get()
    refresh.route(project)
    learned, fit = data.figures(project, judge="first-slot-judge"), Fit.objects.get()
    assert fit.fixed > fit.broken + 10
    configuration.configure(project, {"strategy": "entropy"})
    assert learned["hybrid_accuracy"].value >= data.figures(project, judge="first-slot-judge")["hybrid_accuracy"].value


def test_what_was_learned_goes_with_the_labels_that_taught_it(db):
    project, truth = project_with(200)
    made.work(project, 60, truth, every=20)
    assert predictions(project)
    Annotator.objects.update(set_aside=True)
    refresh.route(project)
    assert not predictions(project)
    assert not Item.objects.filter(claim=None, priority__gte=priorities.LEARNED).exists()


def test_a_refit_rewrites_only_the_head_of_the_queue(db, monkeypatch):
    monkeypatch.setattr(learning, "HEAD", 25)
    project, truth = project_with(200)
    made.work(project, 60, truth, every=20)
    assert Item.objects.filter(claim=None, priority__gte=priorities.LEARNED).count() == 25


def test_an_unparsed_verdict_is_served_first_and_never_predicted(db):
    project, truth = project_with(200)
    made.work(project, 60, truth, every=30)
    data.load([*data.pairs(1, start=200), data.verdict(200, None)])
    assert Item.objects.filter(claim=None).order_by("-priority").first().key == "item-200"
    assert predictions(project)
    assert "item-200" not in predictions(project)


def test_only_claimed_labels_shape_the_order_and_no_prediction_sees_its_own_question(db):
    case, _ = made.case_of(*project_with(300))
    replay = Replay.seeded(case, "learned", 0.5, 0).until(100)
    model, claimed = case.learner, replay.claim > 0
    audit_flipped = np.where(replay.labelled & ~claimed, 2 - replay.revealed, replay.revealed)
    assert (model.expected_errors(audit_flipped, claimed) == model.expected_errors(replay.revealed, claimed)).all()

    own = model.question == model.question[replay.served[0]]
    before, after = model.corrections(replay.revealed), model.corrections(np.where(own, 1, replay.revealed))
    assert (before.error[own] == after.error[own]).all()
    assert (before.error != after.error).any()


def test_a_replay_reads_no_label_that_it_has_not_served(db):
    case, _ = made.case_of(*project_with(300))
    first = Replay.seeded(case, "learned", None, 0).until(60)
    second = Replay.seeded(replace(case, truth=np.where(first.labelled, case.truth, 1)), "learned", None, 0).until(60)
    assert first.served == second.served
    assert (first.delivered() == second.delivered()).all()


@pytest.mark.parametrize("values", [["pass", "fail"], [1, 2, 3, 4, 5], list(range(101)), ["cat", "dog", "owl"]])
def test_it_learns_a_judges_steady_mistake_on_every_kind_of_scale(db, values):
    """People never give the last value. Where the judge does, they give the first."""
    said = [values[-1] if n % 2 else values[0] for n in range(200)]
    rows = [*data.singles(200), *(data.verdict(n, value) for n, value in enumerate(said))]
    rows += [data.verdict(n, value, judge="other") for n, value in enumerate(values)]
    project = data.load([*rows, *(data.label(n, values[0]) for n in range(100))], labels_random=True)
    found = predictions(project)
    assert found
    if len(values) < 10:
        assert found == {f"item-{n}": str(values[0]) for n in range(1, 200, 2)}


def test_a_large_project_learns_again_when_labels_are_replaced_by_as_many(db, monkeypatch):
    monkeypatch.setattr(learning, "_SMALL", 10)
    rows = [*data.singles(200), *(data.verdict(n, "pass" if n % 2 else "fail") for n in range(200))]
    project = data.load([*rows, *(data.label(n, "pass") for n in range(100))], labels_random=True)
    assert predictions(project)
    data.load([data.label(n, "fail") for n in range(0, 100, 2)], labels_random=True)
    assert Fit.objects.get().label_rows == 100
    assert not predictions(project)


def test_predictions_go_with_the_verdicts_of_an_undone_import(db):
    verdicts = [data.verdict(n, "pass" if n % 2 else "fail") for n in range(200)]
    data.load([*data.singles(200), *verdicts[:100], *(data.label(n, "pass") for n in range(80))], labels_random=True)
    middle = data.load(verdicts[100:150]).intakes.latest("pk")
    project = data.load(verdicts[150:])
    assert "item-100" in predictions(project)
    history.undo(project, middle.pk)
    assert "item-100" not in predictions(project)
    assert "item-150" in predictions(project)


@given(st.text(st.characters(max_codepoint=127)))
def test_a_texts_words_do_not_depend_on_whether_it_is_all_ascii(text):
    assert wording.traits(Texts(text, [text, "a b"])) == wording.traits(Texts(text, [text + "\u2019", "a b"]))


def test_items_that_arrive_between_another_projects_get_their_own_wording(db):
    for start in (0, 3):
        items = [item | {"response": "word " * (n + 1)} for n, item in enumerate(data.singles(3, start), start)]
        project = data.load(items)
        data.load(data.singles(2, start), slug="other")
    frame = Frame(project)
    variety = gathering.wording_of(frame, frame.items["id"])[:, wording.TRAITS.index("variety")]
    assert variety == pytest.approx(1 / np.arange(1, 7))


def test_erased_responses_do_not_count_as_alike(db):
    project, _ = project_with(20)
    call_command("purge", "p", "--id", "item-0", "item-1")
    frame = Frame(project)
    assert not gathering.wording_of(frame, frame.items["id"])[:, wording.TRAITS.index("alike")].any()
