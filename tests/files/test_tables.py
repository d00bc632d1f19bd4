"""Any table: guessing, mapping, spellings, files as people save them, and the limits."""

import gzip
import json
import zipfile

import pytest

from annotations import projects
from annotations.models import Project
from calibrate.files import guessing, limits
from tests import data, services
from tests.files import fuzzing
from tests.files import samples as made
from tests.files.helpers import command, items, labels, refusal, run, scales, texts, verdicts
from tests.files.samples import write_csv, write_jsonl

pytestmark = pytest.mark.django_db


def figures(slug, *arguments):
    Project.objects.create(slug=slug, name=slug, seed="fixed")
    run(*arguments, "--labels-random", project=slug)
    return json.loads(command("report", slug, "--json"))["figures"]


def test_every_format_and_spelling_gives_the_same_report(tmp_path):
    rows = [
        {"prompt": f"Café {n}; or,\n“tea”?", "response": f"NA {n}", "verdict": 1 + n % 4, "cost_usd": 0.25}
        | {"label": 1 + n * n % 4 if n % 3 else None}
        for n in range(30)
    ]
    clean = figures("clean", write_jsonl(tmp_path / "clean.jsonl", rows))
    assert next(figure for figure in clean if figure["name"] == "accuracy")["n"] == 20
    names = {"prompt": " Question", "response": "OUTPUT", "verdict": "Judge Score", "label": "Human-Rating"}
    renamed = [{names.get(column, "Cost USD"): cell for column, cell in row.items()} for row in rows]
    named = [{"judge": "judge"} | row for row in renamed]
    commas = [row | {"Cost USD": "$0,25", "Judge Score": f"{row['Judge Score']},0"} for row in named]
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    gaps = [each for row in commas for each in (row, dict.fromkeys(row))]
    files = [[write(tmp_path / name, rows)] for name, write in made.TABLES.items()] + [
        [made.gzipped(made.write_xlsx)(tmp_path / "b.xlsx.gz", rows)],
        [made.write_xlsx(tmp_path / "titled.xlsx", named, top=3, Notes=[{"About": "x"}])],
        [write_csv(tmp_path / "german.csv", gaps, "utf-8-sig", "Run 7;;\r\n\r\n", delimiter=";")],
        [write_csv(tmp_path / "unicode.txt", renamed, "utf-16", delimiter="\t")],
        [write_csv(tmp_path / "windows.csv", commas, "cp1252", "sep=,\n"), "--encoding", "cp1252"],
        [made.write_json(tmp_path / "wrapped.json", renamed, '{"metrics": {"n": 30}, "rows": [', "]}")],
        [write_jsonl(tmp_path / "lines.json", rows)],
        [write_jsonl(tmp_path / "lists.json", [columns])],
        [write_jsonl(tmp_path / "pandas.json", [{name: dict(enumerate(cells)) for name, cells in columns.items()}])],
        [write_jsonl(tmp_path / "split.json", [{"columns": [*columns], "data": [[*row.values()] for row in rows]}])],
    ]
    for number, arguments in enumerate(files):
        assert figures(f"p{number}", *arguments) == clean, arguments
        assert texts(f"p{number}") == texts("clean"), arguments
    assert "--encoding cp1252" in refusal(tmp_path / "windows.csv")


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("input,actual_output,expected_output", "prompt=input response=actual_output reference=expected_output"),
        ("query,responseA,Response B,winner", "prompt=query response_a=responseA response_b=Response B"),
        ("prompt,response,answer,score", "prompt=prompt response=response"),
        (
            "id,gpt4_verdict,Rater 1,rater2",
            "item_id=id verdict:gpt4=gpt4_verdict label:rater_1=Rater 1 label:rater2=rater2",
        ),
        ("id,judge_tone,human_tone", "item_id=id verdict.tone:judge=judge_tone label.tone:human=human_tone"),
        ("id,judge,human,human_notes", "item_id=id verdict:judge=judge label:human=human"),
        ("id,judge,score,reason", "item_id=id verdict=score rationale=reason judge=judge"),
        ("id,expert,rating", "item_id=id label=rating annotator=expert"),
        ("id,final_verdict,human_ada_score", "item_id=id verdict=final_verdict"),
        ("id,tone_verdict,judge_o3_score", "item_id=id verdict.tone:judge=tone_verdict verdict:o3=judge_o3_score"),
        ("id,annotator,rating", "item_id=id label=rating annotator=annotator"),
        ("query,Retrieved docs,answer", "prompt=query response=answer context=Retrieved docs"),
        ("id,Correct (GPT-4o),judge_correct", "item_id=id verdict:gpt_4o=Correct (GPT-4o)"),
        ("prompt,llm_response,judge_prompt", "prompt=prompt response=llm_response"),
    ],
)
def test_guesses(header, expected):
    assert " ".join(map(str, guessing.complete([], header.split(",")))) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question,output,answer\nq,o,a", "'output' and 'answer' could each be the response"),
        ("instruction,input,output\ni,j,o", "'instruction' and 'input' could each be the prompt"),
        ("Frage,Antwort\nq,a", "--map prompt=COLUMN"),
        ("prompt,response_a,response_b,verdict\nq,x,y,1", "line 2, column verdict: '1' is not a, b or tie. Say which"),
        ("prompt,output_1,output_2,human\nq,x,y,0", "--map a=0, b=0"),
        ("prompt,response,judge_score\nq,a,0.75", "column judge_score: '0.75' is not a whole number. Use --map times"),
        ("prompt,response,label\nq,a,pass\nq,a,fail", "no column says whose each is"),
        ("prompt,response,judge_score,judge_verdict\nq,a,4,pass", "two columns could hold the same verdicts"),
    ],
)
def test_what_is_ambiguous_is_asked(tmp_path, content, message):
    (tmp_path / "a.csv").write_text(content)
    assert message in refusal(tmp_path / "a.csv")


def test_a_mapping_is_remembered_for_the_same_columns_in_the_same_project(tmp_path):
    def week(n):
        return write_csv(
            tmp_path / "a.csv", [{"Frage": f"q{n}", "X": "x", "Y": "y", "KI": 2, "KI2": 1, "Uta": 0}], above="Woche\n"
        )

    entries = ["prompt=frage", "response_a=X", "response_b=Y", "verdict:ki=KI", "verdict:ki=KI2", "label:uta=Uta"]
    options = [f"--map={entry}" for entry in [*entries, "a=1", "b=2", "tie=0"]]
    assert "no table here has" in refusal(week(1), *options, "--map", "category=Thema")
    run(week(1), *options)
    assert "'1' as a" in run(week(2))
    assert verdicts("judge__name", "sample", "value") == [("ki", 0, "b"), ("ki", 1, "a")] * 2
    assert labels("annotator__name", "value") == [("uta", "tie")] * 2
    assert "--map" in refusal(week(3), project="other")


def test_a_winner_may_be_named_as_the_side_or_the_model(tmp_path):
    row = {"response_a": "x", "response_b": "y", "model_a": "ant", "model_b": "bee"}
    said = ["A", "model_b", "Response A", "bee", "Draw", ""]
    run(write_csv(tmp_path / "a.csv", [{"prompt": n, **row, "verdict": word} for n, word in enumerate(said)]))
    assert verdicts("value") == ["a", "b", "a", "b", "tie"]


def test_a_row_a_label_makes_one_item_with_several_labels(tmp_path):
    rows = [
        {"question": "q", "answer": "a", "rater": who, "grade": grade} for who, grade in (("x", True), ("y", "FAIL"))
    ]
    run(write_csv(tmp_path / "a.csv", rows))
    assert (len(items()), labels("annotator__name", "value")) == (1, [("x", "pass"), ("y", "fail")])


def test_a_workbooks_sheets_are_read_together_or_by_name(tmp_path):
    judged = [{"item_id": 7, "judge": "j", "verdict": True}]
    path = made.write_xlsx(tmp_path / "a.xlsx", [{"id": 7, "prompt": "q", "response": 4.0}], Verdicts=judged)
    assert "It has: Results, Verdicts" in refusal(path, "--sheet", "Other")
    assert "a.xlsx, sheet Verdicts, row 2" in refusal(path, "--sheet", "Verdicts")
    run(path)
    assert (verdicts("item__key", "value"), texts()["7"].responses) == ([("7", "pass")], ["4"])


def test_several_models_responses_become_every_pair(tmp_path):
    models = ("cat", "ant", "bee")
    long = [{"question": "q", "model": model, "answer": f"By {model}"} for model in models]
    said = run(write_csv(tmp_path / "long.csv", [*long, long[0] | {"question": "alone"}]), "--pairs")
    assert "only one model answered: 1" in said
    assert [(i.model_a, i.model_b) for i in items().values()] == [("ant", "bee"), ("ant", "cat"), ("bee", "cat")]
    assert [found.responses for found in texts().values()][1] == ["By ant", "By cat"]
    wide = write_csv(tmp_path / "wide.csv", [{"question": "q"} | {f"{m}_response": f"By {m}" for m in models}])
    assert "nothing new" in run(wide, "--pairs")
    assert "3 items" in run(wide, project="singles")


def test_numbered_columns_of_passages_are_one_context(tmp_path):
    row = {"Question": "q", "Passage 1": "One", "Passage 2": "", "Passage 3": "Three", "Answer": "a"}
    run(write_csv(tmp_path / "a.csv", [row]))
    assert [found.context for found in texts().values()] == [["One", "Three"]]


def test_numbered_criteria_are_in_order_of_number_and_others_in_the_files():
    names = ["tone", "Q10", "Q8", "depth", "Q0"]
    data.load([*data.singles(1), *(data.verdict(0, "pass", criterion=name) for name in names)])
    assert list(scales()) == ["tone", "Q0", "Q8", "Q10", "depth"]


def test_the_preview_stores_nothing(tmp_path):
    said = run(write_csv(tmp_path / "a.csv", [made.sheet_row(0)]), "--preview")
    assert "verdict:judge" in said
    assert not Project.objects.exists()


RECIPES = {
    "LangSmith": (
        {"inputs.question": "q", "outputs.answer": "a", "reference.answer": "r", "feedback.correct": 1.0, "id": "7"},
        ("correct", "pass"),
    ),
    "Bedrock": (
        {
            "automatedEvaluationResult": {
                "scores": [
                    {"metricName": "Builtin.Harmfulness", "result": 0.0},
                    {"metricName": "Builtin.Correctness", "result": 0.5, "evaluatorDetails": [{"explanation": "So."}]},
                ]
            },
            "inputRecord": {"prompt": "q", "referenceResponse": "r"},
            "modelResponses": [{"response": "a", "modelIdentifier": "m"}],
        },
        ("correctness", "1"),
    ),
    "Azure": (
        {"inputs.query": "q", "inputs.response": "a", "outputs.relevance.relevance": 4.0}
        | {"outputs.relevance.relevance_reason": "So.", "outputs.relevance.gpt_relevance": 4.0},
        ("relevance", "4"),
    ),
    "Vertex": (
        {"prompt": "q", "response": "a", "baseline_model_response": "a"}
        | {"pairwise_fluency/pairwise_choice": "CANDIDATE", "pairwise_fluency/explanation": "So."},
        ("fluency", "b"),
    ),
}


@pytest.mark.parametrize("vendor", RECIPES)
def test_the_recipes_in_the_docs_work(tmp_path, pytestconfig, vendor):
    import shlex

    section = (pytestconfig.rootpath / "docs/formats.md").read_text().split(f"### {vendor}")[1]
    _, _, _, name, *options = shlex.split(section.split("```")[1].removeprefix("shell").replace("\\\n", ""))
    row, expected = RECIPES[vendor]
    run(made.TABLES[f"table.{name.split('.')[-1]}"](tmp_path / name, [row]), *options)
    assert verdicts("criterion__name", "value") == [expected]
    assert [(found.prompt, found.responses[-1]) for found in texts().values()] == [("q", "a")]
    assert len(scales()) == 1


def test_a_json_document_is_read_across_its_buffers_and_names_the_line(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MB", 5000)
    rows = [{"prompt": str(n), "response": "é\\" * 37 * n, "x": [1.5e-7, float("nan")]} for n in range(90)]
    run(made.write_json(tmp_path / "a.json", rows))
    assert [found.responses for found in texts().values()] == [[row["response"]] for row in rows]
    assert "a.json, line 91" in refusal(made.write_json(tmp_path / "a.json", rows, closing=',\n{"prompt": x}]'))
    assert "ends too soon" in refusal(made.write_json(tmp_path / "a.json", rows, closing=""))


def test_each_limit_refuses_clearly(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.FILE + 1)
    assert "larger than 4 GB" in refusal(tmp_path / "huge.csv")
    for name in ("deep.json", "deep.jsonl"):
        (tmp_path / name).write_text('{"prompt": "q", "response": ' + "[" * 100_000 + "]" * 100_000 + "}")
        assert "nesting limit" in refusal(tmp_path / name)
    long = write_jsonl(tmp_path / "long.jsonl", [{"prompt": "q", "response": "x" * limits.ITEM}])
    assert "line 1: an item's texts, or a rationale, may hold 16 MB" in refusal(long)

    from xlsxwriter import Workbook

    with Workbook(tmp_path / "stray.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "prompt"), sheet.write("XFD1048576", "x")
    assert "stray cells" in refusal(tmp_path / "stray.xlsx")

    monkeypatch.setattr(limits, "SMALL_UNPACKED", limits.MB)
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(bytes(8 * limits.MB)))
    with zipfile.ZipFile(tmp_path / "bomb.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", bytes(8 * limits.MB))
    for name in ("bomb.csv.gz", "bomb.eval"):
        assert "unpacks to more than" in refusal(tmp_path / name)
    monkeypatch.setattr(limits, "ROW", limits.MB)
    for name in ("table.csv", "table.json", "table.jsonl"):
        path = made.TABLES[name](tmp_path / name, [{"prompt": "q", "response": "x" * 5 * limits.MB}])
        assert "a row may hold 1 MB" in refusal(path)


def test_parquet_that_makes_polars_panic_is_refused_whole_and_in_one_line(tmp_path):
    import polars as pl

    path = tmp_path / "a.parquet"
    pl.DataFrame({"prompt": ["q", "r"], "response": ["a", "b"]}).write_parquet(path, compression="uncompressed")
    content = bytearray(path.read_bytes())
    content[162] ^= 0xFF
    path.write_bytes(content)
    done = services.Install(tmp_path).attempt("import", "p", path)
    assert done.returncode == 1
    assert "is damaged" in done.stderr
    assert "panicked" not in done.stderr


def test_an_archived_project_takes_no_import(tmp_path):
    Project.objects.filter(pk=projects.create("p").pk).update(archived=True)
    assert "archived" in refusal(write_csv(tmp_path / "a.csv", [made.sheet_row(0)]))


@pytest.mark.parametrize("name", made.FORMATS)
def test_damaged_files_are_imported_or_cleanly_refused(tmp_path, name):
    assert not all([fuzzing.attempt(name, seed, tmp_path) for seed in range(20)])  # noqa: C419
