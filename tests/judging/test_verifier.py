import re
import tomllib
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import httpx
import pytest

from annotations.models import Item
from judges.models import Answer, Summary, Version
from tests import data
from tests.judging.fixtures import define, judge_file
from tests.judging.servers import KEY, KEY_VARIABLE, Say

DOCS = (Path(__file__).parents[2] / "docs" / "judges.md").read_text()


@pytest.fixture
def project(mock, db):
    project = data.load(data.singles(1), scale="1-10")
    define(project, mock)
    return project


@pytest.fixture
def verify(project, api):
    client, url = api(project), "/api/v1/projects/p/verify"
    return lambda **body: client.post(
        url, {"task": "Add 2 and 2", "output": "4"} | body, content_type="application/json"
    )


@pytest.mark.parametrize(
    ("votes", "body", "passed", "score", "review"),
    [
        ([7, 7], {}, True, 7, False),
        ([6, 6], {}, False, 6, False),
        ([7, 7], {"threshold": 7.5}, False, 7, False),
        ([8, 9, 10], {"reference": "4"}, True, 9, False),
        ([9, 3, 6], {}, False, 6, True),
        ([9, 11, 9], {}, True, 9, True),
    ],
)
def test_the_votes_are_set_against_the_threshold(mock, verify, votes, body, passed, score, review):
    mock.script = lambda call: f"Worth {votes[call.number]}.\nVerdict: [[{votes[call.number]}]]"
    result = verify(**body).json()
    assert (result["passed"], result["score"], result["needs_review"]) == (passed, score, review)
    assert result["reason"] == f"Worth {score}." and (result["entropy"] > 0) == (len(set(votes) - {11}) > 1)
    assert verify(**body).json() == result and len(mock.calls) == len(votes)


def test_the_item_joins_the_queue(mock, project, verify):
    mock.script = lambda call: "[[8]]"
    key = verify(output=[{"role": "assistant", "content": "4"}]).json()["item_id"]
    assert data.take(data.annotator(project)).item.key == key == Summary.objects.get(value="8").item.key


@pytest.mark.parametrize(
    "say", [Say("Oops", status=500), Say("Bad key", status=401), Say("Great!"), Say("[[10]]", stop="length")]
)
def test_a_failed_judge_is_an_error_and_never_a_pass(mock, verify, say):
    mock.script = lambda call: say
    reply = verify()
    assert reply.status_code == 502 and list(reply.json()) == ["error"]


def test_one_failed_call_is_an_error_and_asking_again_repeats_only_that(mock, verify):
    mock.script = lambda call: Say("Oops", status=500) if call.number in (1, 2) else "[[10]]"
    assert verify().status_code == 502
    assert verify().json()["passed"] and len(mock.calls) == 4


@pytest.mark.parametrize("body", [{"threshold": 11}, {"judge": "nobody"}, {"output": None}, {"output": "\ud800"}])
def test_a_bad_request_adds_and_buys_nothing(verify, body):
    assert verify(**body).status_code == 422 and Item.objects.count() == 1 and not Answer.objects.exists()


def test_a_day_stays_under_the_cap_through_every_version(mock, project, verify):
    priced = {"input_price": 0, "output_price": 10_000, "max_tokens": 20, "daily_cap": 1.1}  # $0.20 a call
    mock.script = lambda call: "[[8]]"
    define(project, mock, **priced)
    assert [verify(judge="judge v2", output=text).status_code for text in "abca"] == [200, 200, 429, 200]
    define(project, mock, samples=2, **priced)
    refusal = verify(judge="judge v3", output="c")
    assert "has used $0.80 of its $1.10" in refusal.json()["error"] and len(mock.calls) == 4
    Version.objects.update(verified_on=date(2000, 1, 1))
    assert verify(judge="judge v3", output="c").json()["passed"]


def test_the_cap_is_on_by_default_and_counts_calls_that_may_have_been_billed(mock, project, verify):
    define(project, mock, input_price=0, output_price=100_000, max_tokens=30)  # At most $3 a call
    mock.script = lambda call: Say(raw=b"<html>")
    assert [verify(judge="judge v2").status_code for _ in range(2)] == [502, 429] and len(mock.calls) == 2


def test_a_model_of_unknown_price_is_capped_as_a_dear_one_and_its_cost_stays_unknown(mock, project, verify):
    mock.script = lambda call: Say("[[8]]", usage=(100_000, 30_000))  # $2.50 a call
    assert [verify(output=text).status_code for text in "ab"] == [200, 200]
    refusal = verify(output="c")
    assert refusal.status_code == 429 and "give it an input_price" in refusal.json()["error"]
    assert list(Answer.objects.values_list("cost_usd", flat=True)) == [None] * 4
    define(project, mock, input_price=0, output_price=0)
    assert verify(output="c").json()["passed"]


def test_another_output_under_the_same_id_does_not_inherit_a_pass(mock, verify):
    mock.script = lambda call: "[[9]]" if call.slot("response") == "4" else "[[1]]"
    assert verify(id="sum").json()["passed"]
    again = verify(id="sum", output="5")
    assert again.status_code == 422 and again.json()["error"].startswith("The id 'sum' already names another")


def test_the_loop_in_the_docs_feeds_the_reason_back_and_equal_requests_share_their_calls(mock, install):
    section = DOCS.partition("## The verifier")[2]
    definition, code = (re.search(rf"```{kind}\n(.*?)```", section, re.DOTALL)[1] for kind in ("toml", "python"))
    install.environment[KEY_VARIABLE] = KEY
    install.run("judge", "agent", judge_file(install.folder, **tomllib.loads(definition) | mock.settings()), "--no-run")
    token = install.run("token", "you@example.com", "--project", "agent", "--role", "lead").strip()
    mock.script = lambda call: "[[9]]" if call.slot("response") == "4" else "It is off by one.\nVerdict: [[2]]"
    example = {}
    exec(code, example)
    with install.serving() as url:
        output, result = example["solve"]("2+2?", lambda prompt: "4" if "off by one" in prompt else "5", url, token)
        assert (output, result["passed"], len(mock.calls)) == ("4", True, 4)

        mock.script = lambda call: Say("[[9]]", delay=1)
        request = {"json": {"task": "1+1?", "output": "2"}, "headers": {"Authorization": f"Bearer {token}"}}
        with ThreadPoolExecutor() as pool:
            sent = [
                pool.submit(httpx.post, f"{url}/api/v1/projects/agent/verify", timeout=90, **request) for _ in "abc"
            ]
        assert all(reply.result().json()["passed"] for reply in sent) and len(mock.calls) == 4 + 2
