"""A lead with unjudged pairs, three simulated annotators and $200 names the better model, two weeks running."""

import hashlib
import random
import re

import pytest
from playwright.sync_api import expect

from tests import data, pages
from tests.judging import servers

PAIRS, BUDGET, PRICE = 250, 200, 1.25


def points(response):
    return int(re.search(r"covers (\d+)", response)[1])


def week(number, better):
    """The ids are the same every week. The better model covers more points in four pairs of five."""
    luck = random.Random(number)
    for n in range(PAIRS):
        fewer = luck.randint(1, 5)
        scores = [fewer, fewer + luck.randint(1, 4)][:: 1 if (n % 5 > 0) == (better == "candidate") else -1]
        a, b = (f"Reply {number}-{n} covers {score} points." for score in scores)
        models = {"model_a": "current", "model_b": "candidate"}
        yield {"id": f"t-{n}", "prompt": f"Week {number}, ticket {n}", "response_a": a, "response_b": b, **models}


def judge(call):
    """It favours the first response in a close pair."""
    lead = points(call.slot("response_a")) - points(call.slot("response_b"))
    return servers.Say(f"It covers more.\nVerdict: [[{'A' if lead >= -1 else 'B'}]]", usage=(2000, 200))


def label_until_stopped(clients):
    prompts = []
    for client in clients * BUDGET:
        reply = client.post("/projects/support/next").json()
        if not (task := reply["task"]):
            assert "budget is spent" in reply["reason"]
            return prompts
        first, second = map(points, task["responses"])
        values = {"overall": "first" if first > second else "second"}
        client.post(f"/tasks/{task['id']}/label", json={"values": values}).raise_for_status()
        prompts.append(task["prompt"])
    pytest.fail("The budget never stopped the annotators")


def click(page, name):
    page.get_by_role("link", name=name).or_(page.get_by_role("button", name=name)).first.click()


def tab(page, name):
    page.get_by_role("navigation", name="Project").get_by_role("link", name=name).click()


def upload(lead, path, batch):
    lead.get_by_role("link", name="Import", exact=True).click()
    lead.locator("input[type=file]").set_input_files(path)
    lead.get_by_label("Batch", exact=True).fill(batch)
    click(lead, "Import files")
    expect(lead.get_by_role("heading", name="Imported")).to_be_visible()


def define_and_try(lead):
    click(lead, "Define a judge")
    lead.get_by_label("Name").fill("grader")
    lead.get_by_label("Model", exact=True).fill("gpt-4.1")
    click(lead, "Save judge")
    click(lead, "Try on five items")
    expect(lead.get_by_text("It covers more.")).to_have_count(5)
    click(lead, "Set up the full run")


def hand_over(lead, batch):
    """Freezes the batch's labels, and returns them as preferences."""
    tab(lead, "Gold sets")
    lead.wait_for_url("**/gold*")
    if lead.get_by_label("Batch").count():
        with lead.expect_navigation():
            lead.get_by_label("Batch").select_option(batch)
    lead.get_by_role("button", name="Freeze").click()
    files = {}
    for format in ("jsonl", "dpo"):
        lead.get_by_label("Content hash").wait_for()
        lead.get_by_label("Format").select_option(format)
        with lead.expect_download() as download:
            lead.get_by_role("button", name="Download").click()
        files[format] = download.value.path()
    assert hashlib.sha256(files["jsonl"].read_bytes()).hexdigest() == lead.get_by_label("Content hash").input_value()
    return data.read_jsonl(files["dpo"])


def test_two_weeks_of_comparing_models_within_a_budget(install, browser):
    with servers.Mock(judge) as mock, install.serving() as url:
        install.seed("support")
        lead, project = pages.join(browser, install.first_account_link, "lead"), f"{url}/p/support"
        lead.goto(f"{project}/settings")
        lead.get_by_label("Budget for each batch").fill(f"${BUDGET}")
        lead.get_by_label("price per label").fill(str(PRICE))
        with lead.expect_navigation():
            click(lead, "Save budget")
        assert "/join/" in pages.invitation(lead, project)
        install.run("endpoint", "openai", "--provider=openai", f"--base-url={mock.url}/v1", "--project=support")
        annotators = [install.client(token) for token in install.annotator_tokens("support", 3)]
        reader = install.client(install.run("token", "lead@example.com", "--project=support", "--role=lead").strip())

        for number, better in ((1, "candidate"), (2, "current")):
            batch, calls = f"week-{number}", len(mock.calls)
            upload(lead, data.write_jsonl(install.folder / f"{batch}.jsonl", week(number, better)), batch)
            tab(lead, "Judges")
            if number == 1:
                define_and_try(lead)
            else:
                click(lead, "See the price and run it")
            expect(lead.get_by_text("so people should get $")).to_be_visible()
            click(lead, re.compile(r"^Run on \d+ items"))
            expect(lead.get_by_text("Done. People's labels will show")).to_be_visible()
            expect(lead.get_by_text(f"{PAIRS} of {PAIRS} verdicts")).to_be_visible()
            assert all(f"Week {number}," in call.user for call in mock.calls[calls:])

            assert all(prompt.startswith(f"Week {number},") for prompt in label_until_stopped(annotators))
            report = reader.get("/projects/support/report", params={"batch": batch}).json()["figures"]
            figures = {(figure["name"], figure["model"]): figure for figure in report}
            judging, labelling = (figures[name, None]["value"] for name in ("judge_cost", "human_cost"))
            assert judging > PRICE and BUDGET - PRICE < judging + labelling <= BUDGET
            assert figures["win_rate", better]["value"] == pytest.approx(0.8, abs=0.15)

            lead.goto(f"{project}/results?batch={batch}")
            expect(lead.get_by_text(f"{better} is best")).to_be_visible()
            preferences = hand_over(lead, batch)
            assert len(preferences) > 100
            for row in preferences:
                assert row["prompt"][-1]["content"].startswith(f"Week {number},")
                assert points(row["chosen"][0]["content"]) > points(row["rejected"][0]["content"])
    assert lead.problems == []
