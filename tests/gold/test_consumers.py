"""The exports, loaded by the tools that they are for. `.ci/setup/eval-tools.sh` installs those."""

import json
import socket

import pytest

from calibrate.files import exports
from calibrate.gold import Filters
from calibrate.goldsets import sets
from tests import data
from tests.conftest import started
from tests.files import real_tools
from tests.gold.helpers import CHAT, exported, rows

TEXTS = [
    "Привет 你好 مرحبا 🧑‍🔬",
    "",
    "=1+1",
    "file://note.txt",
    "package:some-package:run",
    "Write {{ 6 * 7 }} or {{env.HOME}} {{prompt}} {% endraw %} {# and ${#list} #}",
    "NA",
]
LOAD = """
import json, sys
from datasets import load_dataset
from inspect_ai.dataset import json_dataset

loaded = {}
for name in sys.argv[1:]:
    if "inspect" in name:
        loaded[name] = [sample.model_dump(mode="json", exclude_none=True) for sample in json_dataset(name)]
    else:
        builder = {"jsonl": "json"}.get(ending := name.split(".")[-1], ending)
        loaded[name] = load_dataset(builder, data_files=name, split="train").to_list()
print(json.dumps(loaded))
"""
GRADER = """
module.exports = class {
  id() { return "grader"; }
  async callApi(prompt) { return { output: JSON.stringify({ pass: true, score: 1, reason: prompt }) }; }
};
"""


@pytest.fixture
def run(request, tmp_path):
    attempt = started(request, real_tools.tools(tmp_path))

    def run_offline(*command):
        done = attempt(*command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run_offline


@pytest.fixture
def project(db):
    items = [item | {"prompt": t, "response_a": t} for item, t in zip(data.pairs(len(TEXTS)), TEXTS, strict=True)]
    items.append(data.pairs(1, len(TEXTS))[0] | {"prompt": CHAT, "context": ["One", "Two"], "ticket": 7})
    project = data.load([*items, *(data.label(n, "a") for n in range(len(items)))])
    sets.freeze(project, "v1", Filters())
    return project


def test_datasets_and_inspect(project, run, tmp_path):
    names = {name: f"gold.{exports.find(name).suffix}" for name in exports.FORMATS.keys() - {"xlsx", "promptfoo"}}
    for format, name in names.items():
        (tmp_path / name).write_bytes(exported(project, format, "v1"))
    output = json.loads(run("python", "-c", LOAD, *names.values()))
    loaded, count = {format: output[name] for format, name in names.items()}, len(TEXTS) + 1
    assert {format: len(found) for format, found in loaded.items()} == dict.fromkeys(names, count) | {"kto": 2 * count}
    for format in ("jsonl", "parquet"):
        assert [row["response_a"] for row in loaded[format]][:-1] == TEXTS
    assert loaded["csv"][0]["response_a"] == TEXTS[0] and loaded["csv"][0]["id"] == "item-0"
    assert [row["chosen"][0]["content"] for row in loaded["dpo"]][:-1] == TEXTS
    assert [row["label"] for row in loaded["kto"]] == [True, False] * count
    assert [sample["input"][0]["content"] for sample in loaded["inspect"]][:-1] == TEXTS
    assert {sample["metadata"]["label"] for sample in loaded["inspect"]} == {"a"}


@pytest.mark.parametrize("tests", ["file://gold.jsonl", ["file://gold.jsonl"]], ids=["alone", "listed"])
def test_promptfoo_accepts_the_tests_and_takes_every_text_as_text(db, run, tmp_path, tests):
    items = [{"id": f"item-{n}", "prompt": text, "response": text} for n, text in enumerate(TEXTS)]
    project = data.load([*items, *(data.label(n, "fail") for n in range(len(items)))])
    (tmp_path / "gold.jsonl").write_bytes(exported(project, "promptfoo"))
    (tmp_path / "note.txt").write_text("A private note")
    (tmp_path / "grader.cjs").write_text(GRADER)
    config = {"prompts": ["Live: {{prompt}}"], "providers": ["echo"], "tests": tests}
    config["defaultTest"] = {"options": {"provider": "file://grader.cjs"}}
    (tmp_path / "config.json").write_text(json.dumps(config))

    assert "valid" in run("promptfoo", "validate", "-c", "config.json")
    run("promptfoo", "eval", "-c", "config.json", "--no-cache", "--no-write", "-o", "results.json")

    results = sorted(
        json.loads((tmp_path / "results.json").read_text())["results"]["results"], key=lambda r: r["testIdx"]
    )
    assert len(results) == len(rows(project))
    for result, text in zip(results, TEXTS, strict=True):
        assert result["response"]["output"].replace("\N{WORD JOINER}", "") == text
        graded = json.loads(result["gradingResult"]["componentResults"][0]["reason"])[-1]["content"]
        assert not text or graded.replace("\N{WORD JOINER}", "").count(text) == 2
        assert result["testCase"]["metadata"]["label"] == "fail"


def test_node_can_reach_no_host_by_name(run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        call = f"fetch('http://localhost:{listener.getsockname()[1]}').catch(error => console.log(error.cause.message))"
        assert "loopback only" in run("node", "-e", call)
