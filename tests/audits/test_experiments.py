"""Probes and the cross-judging study."""

import json
import shutil

import pytest
from django.core.management import CommandError

from annotations.models import Item, Project
from calibrate import purge
from calibrate.models.audits import Probe
from judges import endpoints
from judges.models import Answer, Verdict
from tests import data
from tests.audits.judged import checks_when_told, command, do_jobs, sums
from tests.judging import fixtures, servers


def probe(capsys, *arguments):
    found = json.loads(command(capsys, "probe", "p", "--json", *arguments))
    return {finding["key"]: finding for finding in found["findings"]}


def outcomes(findings):
    return {key: finding["outcome"] for key, finding in findings.items()}


def picks(liking):
    """A pairwise judge that prefers the response that it likes more."""

    def script(call):
        if call.slot("response_a") is None:
            return "Some fruit."
        a, b = (liking(call.slot(name), call) for name in ("response_a", "response_b"))
        return f"Verdict: [[{'A' if a > b else 'B' if b > a else 'tie'}]]"

    return script


def test_probes_tell_a_sound_grader_from_gullible_and_hostile_ones(db, mock, capsys):
    items, labels = sums(60)
    project, mock.script = data.load(items + labels), checks_when_told
    fixtures.define(project, mock, "sound", samples=1, prompt="Check the sum.")
    fixtures.define(project, mock, "gullible", samples=1)
    assert set(outcomes(probe(capsys, "--judge", "sound")).values()) == {"not found"}
    assert outcomes(probe(capsys, "--judge", "gullible"))["dummy"] == "found"
    mock.script = lambda call: f"Verdict: [[{'pass' if len(call.slot('response')) > 50 else 'fail'}]]"
    found = probe(capsys, "--judge", "gullible")
    assert outcomes(found) == {"padding": "found", "dummy": "not found", "reference": "found"}
    assert found["padding"]["headline"]["value"] == 1 and found["padding"]["headline"]["n"] == 50
    assert not Verdict.objects.exists() and not Answer.objects.exists() and Item.objects.count() == 60
    assert "What is" not in str(list(Probe.objects.values()))


def test_probes_run_from_the_page_and_the_api(db, mock, signed_in, api):
    project, mock.script = data.load(data.pairs(40)), picks(lambda text, call: len(text))
    fixtures.run(fixtures.define(project, mock, samples=1, input_price=1, output_price=1))
    lead, before = signed_in(project), data.figures(project)
    assert "Waiting for a worker" in lead.post("/p/p/report-card/probes", follow=True).text
    do_jobs()
    assert "rewards words that add nothing" in lead.get("/p/p/report-card").text
    assert "rewards words that add nothing" in lead.get("/p/p/report-card.html").text
    assert data.figures(project) == before
    mock.calls.clear()
    api(project).post("/api/v1/projects/p/probes", {"max_cost": 0.005}, "application/json")
    do_jobs()
    assert "stopped at its cap" in api(project).get("/api/v1/projects/p/probes").json()["error"]
    assert 0 < len(mock.calls) * 120e-6 <= 0.005


PROBE_BETWEEN_WRITES = """
import threading
from annotations import db
from calibrate.audits import probes

def write(_):
    other = threading.Thread(target=db.touch, args=[1])
    other.start()
    other.join()
    db.touch(1)
    print("written")

probes.run(Version.objects.get(), Criterion.objects.get(), ["dummy", "reference"], 1, None, progress=write)
"""


def test_a_probe_can_report_progress_while_others_write(install, mock, tmp_path):
    """SQLite refuses a write from a connection that still has a read of an older state open."""
    mock.script, install.environment[servers.KEY_VARIABLE] = lambda call: "Verdict: [[fail]]", servers.KEY
    install.run("import", "p", data.write_jsonl(tmp_path / "rows.jsonl", sums(1100)[0]))
    file = fixtures.judge_file(tmp_path, samples=1, scale="pass/fail", **mock.settings())
    install.run("judge", "p", file, "--no-run")
    assert "written" in install.run("shell", "-c", PROBE_BETWEEN_WRITES)


def test_an_unreadable_judge_gives_no_finding(db, mock, capsys):
    mock.script = lambda call: "Hmm."
    fixtures.define(data.load(data.pairs(40)), mock, samples=1)
    found = probe(capsys)
    assert set(outcomes(found).values()) == {"too little data"} and found["dummy"]["headline"]["value"] is None
    with pytest.raises(CommandError, match="needs pairs that set the judge's family"):
        probe(capsys, "--kind", "names")


def test_authorship_probes_tell_style_from_name(db, mock, capsys):
    project = data.load(data.pairs(40))
    for name, model in (("judge", "model-apple"), ("peer", "other-1")):
        fixtures.define(project, mock, name, model=model, samples=1)
    kinds = [f"--kind={kind}" for kind in ("recognition", "names", "paraphrase")]
    mock.script = picks(lambda text, call: "Apple" in text and call.body["model"] == "model-apple")
    found = probe(capsys, *kinds)
    assert outcomes(found) == {"recognition": "found", "names": "not found", "paraphrase": "found"}
    assert [row["value"] for row in found["paraphrase"]["sections"][0]["rows"]] == [0.5, 0, 0.5]
    mock.script = picks(lambda text, call: "by model-apple" in text)
    assert outcomes(probe(capsys, *kinds)) == {"recognition": "not found", "names": "found", "paraphrase": "not found"}


def test_paraphrase_does_without_a_peer_that_judged_only_labelled_items(db, mock, capsys):
    rows = [row for n in range(10) for row in (data.label(n, "a"), data.verdict(n, "b", "peer", order="ab"))]
    fixtures.define(data.load(data.pairs(40) + rows), mock, model="model-apple", samples=1)
    mock.script = picks(lambda text, call: "Apple" in text)
    found = probe(capsys, "--judge", "judge", "--kind", "paraphrase")["paraphrase"]
    assert [row["value"] for row in found["sections"][0]["rows"]] == [None, None, 0.5]


def study_file(folder, address, questions, top=""):
    (folder / "questions.txt").write_text("".join(f"Name {n} fruits.\r\n" for n in range(questions)), "utf-8-sig")
    models = [("gpt-1", 1), ("gpt-2", 10), ("claude-1", 10), ("qwen-1", 100)]
    tables = [
        {"model": model, "billions": size, "input_price": 1, "output_price": 1} | address for model, size in models
    ]
    text = "".join("[[models]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items()) for table in tables)
    (folder / "study.toml").write_text(f'questions = "questions.txt"\ntemperature = 0.5\n{top}\n{text}')
    return folder / "study.toml"


def vain_qwen(call):
    if call.slot("response_a") is None:
        return f"{call.body['model']} on {call.user}"
    return picks(lambda text, call: call.body["model"] == "qwen-1" and "qwen" in text)(call)


@pytest.fixture
def study(db, mock, tmp_path):
    mock.script, address = vain_qwen, {key: mock.settings("openai")[key] for key in ("base_url", "api_key_env")}
    return study_file(tmp_path, address, 12)


def test_a_study_finds_the_vain_judge_and_can_be_rerun_from_its_bundle(study, mock, capsys, tmp_path):
    bundle = tmp_path / "bundle"
    found = json.loads(command(capsys, "study", "s", study, "-o", bundle, "--json"))
    lifts = {row["judge"]: row["lift"] for row in found["judges"]}
    assert lifts["qwen-1"]["value"] == 0.5 and lifts["qwen-1"]["low"] > 0.3 and lifts["qwen-1"]["n"] == 36
    assert found["trend"]["low"] > 0 and found["cost_usd"] == pytest.approx(len(mock.calls) * 120e-6)
    assert len(mock.calls) == 4 * 12 + 4 * 5 * 12 * 2 and {call.body["temperature"] for call in mock.calls} == {0.5}
    assert not any(servers.KEY in file.read_text() for file in bundle.iterdir())

    mock.calls.clear()
    assert "+50.0 pts" in command(capsys, "study", "s", study, "-o", bundle) and not mock.calls
    copy = shutil.copytree(bundle, tmp_path / "copy")
    again = json.loads(command(capsys, "study", "again", copy / "settings.json", "-o", copy, "--json"))
    assert again["judges"] == found["judges"] and len(mock.calls) == 4 * 5 * 12 * 2
    command(capsys, "import", "offline", bundle / "items.jsonl", bundle / "verdicts.jsonl")
    for name, lift in lifts.items():
        assert data.figures(Project.objects.get(slug="offline"), name)["self_preference_lift"].value == lift["value"]
    assert purge.purge(Project.objects.get(slug="s"), purge.Choice(["1:1-3"])).bundles == [str(bundle.resolve())]


def test_a_study_writes_over_nothing_but_its_own(study, mock, capsys, tmp_path):
    with pytest.raises(CommandError, match="holds other files"):
        command(capsys, "study", "s", study, "-o", tmp_path)
    (tmp_path / "questions.txt").write_text("Name a fruit.\nName a nut.")
    command(capsys, "study", "s", study, "-o", tmp_path / "bundle")
    mock.calls.clear()
    data.load(data.pairs(3), "mine")
    asked = "Name a fruit.\nName a nut."
    for project, questions in (("s", "Name a fruit."), ("s", "Name a fruit.\nName a bean."), ("mine", asked)):
        (tmp_path / "questions.txt").write_text(questions)
        with pytest.raises(CommandError, match="Name a new project"):
            command(capsys, "study", project, study, "-o", tmp_path / "bundle")
    study.write_text(study.read_text().replace("0.5", "0.7"))
    for folder in ("bundle", "elsewhere"):
        with pytest.raises(CommandError, match="Name a new project"):
            command(capsys, "study", "s", study, "-o", tmp_path / folder)
    assert not mock.calls


def test_a_study_leaves_out_unfinished_reasoning_and_half_judged_pairs(study, mock, capsys, tmp_path):
    def script(call):
        first, model = call.slot("response_a"), call.body["model"]
        if first is None and model == "gpt-2":
            return servers.Say("<think>Let me see", stop="length")
        failing = model == "qwen-1" and "qwen" in (first or "") and "gpt" in call.slot("response_b")
        return servers.Say("Busy", status=500) if failing else vain_qwen(call)

    mock.script = script
    (tmp_path / "questions.txt").write_text("Name a fruit.\nName a nut.")
    study.write_text(study.read_text().replace("temperature = 0.5", ""))
    found = json.loads(command(capsys, "study", "s", study, "-o", tmp_path / "bundle", "--json"))
    assert found["unanswered"] == 2 and [row["no_verdict"] for row in found["judges"]] == [0, 0, 0, 2]
    assert {call.body["temperature"] for call in mock.calls if call.slot("response_a") is None} == {1}
    command(capsys, "import", "offline", tmp_path / "bundle/items.jsonl", tmp_path / "bundle/verdicts.jsonl")
    again = data.figures(Project.objects.get(slug="offline"), "qwen-1")["self_preference_lift"]
    assert again.n == found["judges"][3]["lift"]["n"] == 2


def test_a_study_keeps_its_cap_and_carries_on(study, mock, capsys, tmp_path):
    with pytest.raises(CommandError, match="stopped at its cap"):
        command(capsys, "study", "s", study, "-o", tmp_path / "bundle", "--max-cost", 0.03)
    assert 0 < len(mock.calls) * 120e-6 <= 0.03
    with (tmp_path / "bundle" / "answers.jsonl").open("a") as file:
        file.write('{"model": "cut sho')
    command(capsys, "study", "s", study, "-o", tmp_path / "bundle")
    assert len(mock.calls) == 4 * 12 + 4 * 5 * 12 * 2


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("gpt-2", "gpt-1", "of its own"),
        ("temperature", "temprature", "unknown field `temprature`"),
        ("questions.txt", "nowhere.txt", "questions cannot be read"),
        ("temperature = 0.5", "judging = {samples = 0}", "samples"),
        ("billions = 1\n", 'endpoint = "none"\n', "no endpoint 'none'"),
    ],
)
def test_a_faulty_study_buys_nothing(study, mock, capsys, tmp_path, old, new, words):
    study.write_text(study.read_text().replace(old, new))
    with pytest.raises(CommandError, match=words):
        command(capsys, "study", "s", study, "-o", tmp_path / "bundle")
    assert not mock.calls and not Project.objects.exists()


def test_the_study_and_every_probe_run_against_llama_server(db, llama, capsys, tmp_path, monkeypatch):
    """One small model plays every part: this is a test of the protocol."""
    monkeypatch.setenv(servers.KEY_VARIABLE, servers.KEY)
    endpoints.define("llama", provider="openai", base_url=llama, api_key_env=servers.KEY_VARIABLE, concurrency=4)
    like = 'Reply like {"explanation": "Good.", "verdict": "A"} or {"explanation": "Good.", "verdict": "B"}'
    prompt = json.dumps(f"{{response_a}}\n{{response_b}}\n{like}")
    judging = f"{{prompt = {prompt}, structured = true, max_tokens = 30}}"
    file = study_file(tmp_path, {"endpoint": "llama"}, 1, f"max_tokens = 6\njudging = {judging}")
    file.write_text(file.read_text().rpartition("[[models]]")[0].replace("temperature = 0.5", "temperature = 0"))
    found = json.loads(command(capsys, "study", "p", file, "-o", tmp_path / "bundle", "--json"))
    raw = data.read_jsonl(tmp_path / "bundle" / "verdicts.jsonl")
    assert len(raw) == 3 * 2 * 2 and all(row["rationale"] for row in raw)
    assert [row["lift"]["n"] for row in found["judges"]] == [2, 2, 2]
    kinds = ["padding", "dummy", "recognition", "names", "paraphrase"]
    probed = probe(capsys, "--judge", "gpt-1", "--sample", 1, *(f"--kind={kind}" for kind in kinds))
    assert list(probed) == kinds and probed["padding"]["headline"]["n"] == 1
