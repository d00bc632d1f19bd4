"""Sheets that could be misread in silence. Each is read rightly, kept aside with a note, or asked about."""

import pytest

from calibrate.files import guessing, limits
from tests.files.helpers import advised, items, labels, refusal, run, scales, texts, verdicts
from tests.files.samples import write_csv, write_jsonl

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("write", [write_csv, write_jsonl])
@pytest.mark.parametrize(
    "names",
    [
        *("target topic generator documents passage_1", "llm", "human", "gold_label", "label", "verdict_hint"),
        *("rater score", "verdict", "human_score", "rater_1 rater_2"),
    ],
)
def test_an_items_other_fields_stay_hidden_in_our_own_schema(tmp_path, write, names):
    extra = dict.fromkeys(names.split(), "secret")
    path = tmp_path / ("a.csv" if write is write_csv else "a.jsonl")
    run(write(path, [{"id": "1", "prompt": "q", "response": "r"} | extra]))
    found, item = texts()["1"], items()["1"]
    assert found.extra == extra
    assert not (found.reference or found.context or item.category or item.model_a or verdicts("pk") or labels("pk"))


@pytest.mark.parametrize("names", ["verdict,label", "judge,human", "judge_score,rater_1", "judge_tone,human_tone"])
def test_our_own_names_beside_plain_ratings_are_a_sheet(sheet, names):
    run(sheet(f"id,prompt,response,{names}", "1,q,r,pass,fail"))
    assert (verdicts("value"), labels("value")) == (["pass"], ["fail"])


@pytest.mark.parametrize(
    ("names", "unclear"),
    [
        ("judge_model,label,explanation", "label"),
        ("label,human_label", "label"),
        ("verdict,llm_verdict", "verdict"),
        ("expected_verdict,verdict", "expected_verdict"),
        ("my_verdict,judge_verdict", "my_verdict"),
        ("evaluator,score", "score"),
        ("GPT grade,Our grade", "Our grade"),
        ("Correct", "Correct"),
        ("rater_1,rater_2,gold_label", "gold_label"),
        ("human_1,human_2,human_final", "human_final"),
    ],
)
def test_a_column_that_could_be_either_sides_or_a_summary_is_only_kept(sheet, names, unclear):
    said = run(sheet(f"question,answer,{names}", "q,a" + ",pass" * len(names.split(","))))
    assert f"It is unclear whose '{unclear}' is" in said
    assert all(unclear in found.extra for found in texts().values())


def test_a_subject_matter_expert_is_a_person():
    assert str(guessing.complete([], ["id", "sme_verdict"])[-1]) == "label:sme=sme_verdict"


@pytest.mark.parametrize(("good", "bad"), [("1", "0"), ("1.0", "0.0"), ("Yes", "N"), ("TRUE", "0")])
@pytest.mark.parametrize("names", ["judge_score,human_score", "Correct (GPT-4o),label", "judge_safe,human_safe"])
def test_one_and_yes_are_a_pass_unless_a_name_could_mean_otherwise(sheet, names, good, bad):
    said = run(sheet(f"question,answer,{names}", f"1,a,{good},{bad}", f"2,a,{bad},{good}"))
    assert (verdicts("value"), labels("value")) == (["pass", "fail"], ["fail", "pass"])
    assert "as fail" in said
    run(sheet(f"question,answer,{names}", f"3,a,{good},"))
    assert verdicts("value") == ["pass", "fail", "pass"]


@pytest.mark.parametrize(
    "names", ["judge_toxic,human_toxic", "judge_not_safe,human_not_safe", "judge_fail,human_fail", "verdict,label"]
)
def test_one_and_yes_stay_where_they_could_be_the_bad_one(sheet, names):
    run(sheet(f"question,answer,{names}", "1,a,1,0", "2,a,0,1"))
    assert verdicts("value") == ["1", "0"]
    run(sheet(f"question,answer,{names}", "1,a,Y,Yes", "2,a,N,no"), project="words")
    assert verdicts("value", project="words") == labels("value", project="words") == ["yes", "no"]


@pytest.mark.parametrize(("said", "other"), [("fail=1", "0"), ("pass=0", "1"), ("pass=2", "1"), ("fail=yes", "no")])
def test_saying_what_one_value_means_does_not_give_the_other_the_same_meaning(sheet, said, other):
    path = sheet("question,answer,judge_score", f"1,a,{said[5:]}", f"2,a,{other}")
    assert f"pass={other} or fail={other}" in refusal(path, f"--map={said}")


def test_our_own_names_keep_one_and_nought_in_any_letter_case(sheet):
    run(sheet("ID,Prompt,Response,Verdict,Label", "1,q,a,1,0", "2,r,a,0,1"))
    assert verdicts("value") == ["1", "0"]


def test_a_third_score_with_a_probability_makes_a_scale(sheet):
    run(sheet("question,answer,judge_score,probabilities", 'q,a,1,"{""1"": 0.6, ""2"": 0.4}"', "r,a,0,"))
    assert scales() == {"overall": "0 to 2"}


def test_a_row_with_an_id_is_no_row_of_totals(sheet):
    run(sheet("id,prompt,response", "1,Sum,", "2,,Total", "Total,,"))
    assert list(items()) == ["1", "2"]


def test_a_scale_keeps_one_and_nought_as_numbers(sheet):
    run(sheet("question,answer,judge_score", "1,a,1", "2,a,0"), "--scale=0-2")
    run(sheet("question,answer,judge_score", "3,a,1", "4,a,0"))
    assert verdicts("value") == ["1", "0"] * 2
    assert "Give the scale" in refusal(sheet("question,answer,judge_score", "1,a,1"), project="ones")


@pytest.mark.parametrize("footer", ["Average,,,3.5", ",Average,,3.5", ",,Mean:,3.5", ",TOTAL,,7"])
def test_a_row_of_averages_is_no_item(sheet, footer):
    said = run(sheet("#,question,answer,judge_score", "1,Average,Seven,3", "2,q,Total,4", footer))
    assert (len(items()), verdicts("value")) == (2, ["3", "4"])
    assert "rows of averages or totals: 1" in said


@pytest.mark.parametrize(
    ("names", "column"), [("judge,human_label", "judge"), ("reviewer,judge_label", "reviewer"), ("llm,note", "llm")]
)
def test_names_do_not_become_the_annotators_choices(sheet, names, column):
    path = sheet(f"question,answer,{names}", "1,a,ada,good", "2,a,gpt-4,bad")
    assert f"--map ignore={column}" in refusal(path)
    run(path, f"--map=ignore={column}")
    assert "gpt-4" not in scales()["overall"]


def test_two_sides_with_no_word_in_common_are_asked_about(sheet):
    path = sheet("question,answer,judge_label,human_label", "1,a,good,right", "2,a,bad,wrong")
    assert "no other column has any of the values" in refusal(path)
    run(path, "--scale=good,bad,right,wrong")
    assert labels("value") == ["right", "wrong"]


@pytest.mark.parametrize(
    "lines",
    [
        ("question,answer,ground_truth", "1,a,PASS", "2,a,fail"),
        ("question,answer,ground_truth,judge_score", "1,a,5,1", "2,a,1,5"),
        ("question,answer_a,answer_b,ground_truth", "1,x,y,A", "2,x,y,Tie"),
    ],
)
def test_peoples_labels_are_not_shown_as_the_reference(sheet, lines):
    assert "--map label=ground_truth" in refusal(sheet(*lines))
    run(sheet(*lines), "--map=label=ground_truth")
    assert len(labels("value")) == 2
    run(sheet(*lines), "--map=reference=ground_truth", project="shown")
    assert all(found.reference for found in texts("shown").values())


def test_a_reference_may_happen_to_look_like_a_rating(sheet):
    run(sheet("question,answer,expected,judge_score", "1,a,5,1", "2,a,56,5"))
    assert [found.reference for found in texts().values()] == ["5", "56"]


def test_a_failed_call_is_never_a_fail(sheet):
    lines = ["question,answer,judge_verdict,judge_error", "1,a,pass,", "2,a,,timeout", "3,a,fail,FALSE"]
    run(sheet(*lines))
    assert verdicts("value") == ["pass", None, "fail"]
    path = sheet(*lines, "4,a,fail,429")
    assert "line 5, column judge_error: this row has both a verdict and an error" in refusal(path)
    run(path, "--map=error=judge_error")
    assert verdicts("value") == ["pass", None, "fail", None]
    run(path, "--map=ignore=judge_error", project="stands")
    assert verdicts("value", project="stands") == ["pass", "fail", "fail"]
    assert "--map unparsed=timeout" in refusal(sheet("question,answer,verdict", "1,a,good", "2,a,timeout"), project="c")


@pytest.mark.parametrize("column", ["verdict_ba", "gpt4_verdict_swapped", "swapped"])
def test_a_swapped_order_is_asked_about(sheet, column):
    path = sheet(f"question,response_a,response_b,verdict_ab,{column}", "q,x,y,A,B")
    assert f"'{column}' suggests that the judge sometimes saw the responses swapped" in refusal(path)
    run(path, f"--map=ignore={column}")
    assert verdicts("criterion__name", "value") == [("overall", "a")]


def test_a_workbook_is_measured_with_its_shared_texts_repeated(tmp_path, monkeypatch):
    from xlsxwriter import Workbook

    for rows in (20, 40):
        with Workbook(tmp_path / f"{rows}.xlsx") as book:
            page = book.add_worksheet()
            page.write_row(0, 0, ["prompt", "response"])
            for row in range(1, rows + 1):
                page.write_row(row, 0, [f"q{row}", "x" * 32_000])
    monkeypatch.setattr(limits, "WORKBOOK", limits.MB)
    assert "more than 1 MB of text in its cells" in refusal(tmp_path / "40.xlsx")
    assert "20 items" in run(tmp_path / "20.xlsx")


def test_the_advice_on_unclear_columns_keeps_judges_and_people_apart(sheet):
    path = sheet("question,answer,judge_gpt4,Claude,human_ada,Human Bob", "q,a,pass,fail,pass,fail")
    judge, person = advised(said := run(path))
    columns = {"judge_gpt4": judge, "Claude": judge, "human_ada": person, "Human Bob": person}
    for name, (column, option) in zip("wxyz", columns.items(), strict=True):
        assert f"unclear whose '{column}'" in said
        run(path, option.replace("NAME", name).replace("COLUMN", column))
    assert verdicts("judge__name", "value") == [("w", "pass"), ("x", "fail")]
    assert labels("annotator__name", "value") == [("y", "pass"), ("z", "fail")]
    said = run(path, "--map=verdict=judge_gpt4", "--map=verdict=Claude", project="pooled")
    assert "'judge_gpt4' and 'Claude' became samples of one judge" in said
    assert "unclear whose 'human_ada'" in said


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Judge 1 Tone,Judge 2 Tone,Tone (Rater 2)", "verdict.tone:judge_1 verdict.tone:judge_2 label.tone:rater_2"),
        ("Judge Score (1-5),Human Rating", "verdict:judge label:human"),
        ("judge_score_1_5,Human rating out of 5", "verdict:judge label:human"),
        ("Judge tone [0 to 10],Human tone (0 = rude)", "verdict.tone:judge label.tone:human"),
        ("LLM Verdict (Pass/Fail),Human Label", "verdict:llm label:human"),
        ("Verdict (Y/N),Label (Y/N)", "verdict label"),
        ("judge_v1_score,judge_score_v2,human_score", "verdict:judge_v1 verdict:judge_v2 label:human"),
        (
            "gpt4_wit_score,mistral_large_wit_score,human_wit",
            "verdict.wit:gpt4 verdict.wit:mistral_large label.wit:human",
        ),
        ("gpt4_tone_score,gpt4_accuracy_score", "verdict.tone:gpt4 verdict.accuracy:gpt4"),
        ("gpt4_accuracy_score,claude_3_5_verdict,human", "verdict:gpt4_accuracy verdict:claude_3_5 label:human"),
        ("judge_turn_1,human_turn_1", "verdict.turn_1:judge label.turn_1:human"),
    ],
)
def test_numbers_versions_models_and_scales_in_a_header_are_no_criteria(header, expected):
    guessed = guessing.complete([], ["question", "answer", *header.split(",")])[2:]
    assert " ".join(str(entry).partition("=")[0] for entry in guessed) == expected


def test_a_header_that_says_one_is_a_fail_is_not_overruled(sheet):
    run(sheet("question,answer,Judge score (0=pass; 1=fail)", "q,a,1", "r,a,0"))
    assert verdicts("value") == ["1", "0"]


def test_the_report_says_when_verdicts_and_labels_share_no_criterion(sheet):
    assert "share no criterion" in run(sheet("question,answer,judge_strict_score,human_score", "q,a,pass,fail"))
    assert "share no criterion" not in run(sheet("question,answer,judge_score", "q,a,pass"))


@pytest.mark.parametrize("gap", ["-", "—", "NA", "n.a.", "??", "todo", "Skipped", "#REF!"])
def test_a_placeholder_is_no_category(sheet, gap):
    path = sheet("question,answer,judge_verdict,human_label", "1,a,good,good", f"2,a,bad,{gap}", "3,a,bad,TBD")
    run(path, *advised(refusal(path)))
    assert (scales(), labels("value")) == ({"overall": "bad, good"}, ["good"])
    path = sheet("question,answer,human_label", "1,a,1", "2,a,5", f"3,a,{gap}", "4,a,TBD")
    assert "2 labels" in run(path, *advised(refusal(path, project="points")), project="points")


def test_merged_cells_count_in_every_row_that_they_span(tmp_path):
    from xlsxwriter import Workbook

    with Workbook(path := tmp_path / "a.xlsx") as book:
        book.add_worksheet("About").merge_range("B5:B7", "Notes")
        page = book.add_worksheet("Q & A > 1")
        page.write_row("B3", ["Question", "Answer", "Human label"])
        page.merge_range("B4:B5", "q"), page.merge_range("B6:B8", "r"), page.merge_range("D5:D6", "fail")
        page.write_column("C4", "wxyz")
    run(path)
    assert [found.prompt for found in texts().values()] == ["q", "q", "r", "r"]
    assert labels("value") == ["fail", "fail"]


def test_an_empty_prompt_is_asked_about(sheet):
    said = refusal(path := sheet("Question,Answer", "q,x", ",y"))
    assert "line 3, column Question: this row has a response but no prompt, as when cells were merged" in said
    assert "prompt is empty: 1" in run(path, *advised(said))


@pytest.mark.parametrize(
    "header",
    [
        ("Question,Answer,Judge,,Human,", ",,Wit,Tone,Wit,Tone"),
        (",,Judge,,Human,", "Question,Answer,Wit,Tone,Wit,Tone"),
    ],
)
def test_a_header_in_two_rows_is_refused(sheet, header):
    assert "the header takes two rows" in refusal(sheet(*header, "q,a,1,5,2,4"))


def test_passages_that_pandas_wrote_as_a_python_list_are_a_list(tmp_path):
    passages = ["It's", 'a "b"\n\\ é\x00']
    cells = [repr(passages), "['x'\n 'y']", "['x'] and more", r"['\ud800']"]
    run(write_csv(tmp_path / "a.csv", [{"user_input": "q", "response": "a", "retrieved_contexts": c} for c in cells]))
    assert [found.context for found in texts().values()] == [passages, ["x", "y"], *cells[2:]]
