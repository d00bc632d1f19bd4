import hashlib
import json
import re
from collections import defaultdict

import pytest
from playwright.sync_api import expect

from annotations.scales import PAIR, consensus
from tests import data, pages, services


def test_the_main_job_on_real_data(install, browser):
    folder = data.shared("data/vicuna80_prd")
    items, votes = data.read_jsonl(folder / "items.jsonl"), defaultdict(list)
    for row in data.read_jsonl(folder / "labels.jsonl"):
        votes[row["item_id"]].append(row["label"])
    published = {key: consensus(PAIR, said).value for key, said in votes.items()}
    keys = {}
    for item in items:
        prompt, a, b = (item[field].split() for field in ("prompt", "response_a", "response_b"))
        keys[str([prompt, a, b])] = {"a": "1", "b": "2", "tie": "3"}[published[item["id"]]]
        keys[str([prompt, b, a])] = {"a": "2", "b": "1", "tie": "3"}[published[item["id"]]]

    with install.serving() as url:
        lead, project = pages.join(browser, install.first_account_link, "lead"), f"{url}/p/vicuna"
        lead.get_by_role("link", name="New project").click()
        lead.get_by_label("Name").fill("Vicuna")
        lead.keyboard.press("Enter")
        lead.get_by_role("link", name="Import items").click()
        install.seed("vicuna")
        lead.locator("input[type=file]").set_input_files([folder / "items.jsonl", folder / "verdicts.jsonl"])
        lead.get_by_role("button", name=re.compile("^(Import|Upload|Preview|Continue)")).click()
        expect(lead.get_by_text("800 items, 8,000 verdicts")).to_be_visible()
        install.run("configure", "vicuna", "judge=gpt-4", "hourly_rate=30")

        annotator, received = pages.join(browser, pages.invitation(lead, project), "annotator"), []
        annotator.on("response", lambda response: received.append(response))
        for _ in range(160):
            pages.press(annotator, keys[str([text.split() for text in pages.on_screen(annotator, pause=0)])])
        expect(annotator.get_by_text("The labelling budget is spent")).to_be_visible()
        sent = " ".join(response.text() for response in received if response.url.endswith("/step"))
        assert len(sent) > 100_000
        assert not any(item["id"] in sent for item in items)

        lead.goto(project)
        expect(lead.get_by_text("160 of 800 items labelled")).to_be_visible()
        for name, truth, within in (("accuracy", 65.38, 20), ("kappa", 0.4454, 0.3)):
            value, low, high, n = map(float, re.findall(r"[\d.]+", lead.inner_text(f"[data-figure={name}] dd"))[:4])
            assert low < value < high
            assert (value, n) == (pytest.approx(truth, abs=within), 160)
        expect(lead.get_by_role("img", name="Accuracy against spend")).to_be_visible()
        expect(lead.get_by_role("link", name="claude")).to_be_visible()
        lead.get_by_role("link", name="Download gold labels").click()
        with lead.expect_download() as download:
            lead.get_by_role("button", name="Download").first.click()
        gold = data.read_jsonl(download.value.path())
    assert len(gold) == 160
    assert all(row["label"] == published[row["id"]] for row in gold)
    assert lead.problems == annotator.problems == []


@pytest.fixture
def desk(install, browser):
    """Imports rows, and opens the labelling page as the lead."""

    def open_with(rows, *options):
        install.run("import", "p", data.write_jsonl(install.folder / "rows.jsonl", rows), *options)
        page.goto(f"{url}/p/p/label")
        pages.on_screen(page)
        return page

    with install.serving() as url:
        page = pages.join(browser, install.first_account_link, "lead")
        yield open_with
    assert page.problems == []


def gold(install):
    return [json.loads(line) for line in install.run("export", "p").splitlines()]


def test_undo_note_and_skip_by_keyboard_and_a_lost_network(desk, install):
    page = desk(data.pairs(5))
    first = pages.on_screen(page)
    page.evaluate("""() => {
      const bounce = new KeyboardEvent("keydown", { key: "1", bubbles: true });
      for (const _ of [1, 2]) document.body.dispatchEvent(bounce);
    }""")
    assert pages.on_screen(page) != first
    page.keyboard.press("u")
    assert pages.on_screen(page) == first
    page.keyboard.press("n")
    page.keyboard.type("1 is odd")
    page.keyboard.press("Enter")
    page.keyboard.press("3")
    pages.on_screen(page)
    page.keyboard.press("s")
    pages.saved(page)

    page.route("**/step", lambda route: route.abort())
    # On a busy machine, a request can still get through just after a route is set.
    services.wait_until(lambda: page.evaluate("fetch('step').then(() => false, () => true)"), "the network to fail")
    page.keyboard.press("3")
    expect(page.get_by_role("alert")).to_contain_text("Not saved yet: 1")
    assert len(gold(install)) == 1
    reopened = page.context.new_page()
    page.close()
    reopened.goto(f"{install.url}/p/p/label")
    pages.saved(reopened)
    assert [row["label"] for row in gold(install)] == ["tie", "tie"]
    reopened.goto(f"{install.url}/p/p/items?show=noted")
    reopened.get_by_role("link", name=first[0]).click()
    expect(reopened.get_by_text("1 is odd")).to_be_visible()


def test_odd_texts_show_as_text_with_the_choices_in_view(desk):
    odd = "<thinking>x</thinking> <script>document.title = 'ran'</script> a < b ![](/leak.png)"
    page = desk([{"id": "1", "prompt": "Long\n\n" * 200, "response_a": f"**{odd}** one", "response_b": ""}])
    expect(page.locator(".rendered strong")).to_have_text(odd)
    expect(page.get_by_text("empty response")).to_be_visible()
    expect(page.get_by_role("button", name="Tie")).to_be_in_viewport()
    assert (page.title().startswith("Label"), page.locator("#stage img").count()) == (True, 0)
    page.keyboard.press("r")
    expect(page.locator(".response .raw")).to_be_visible()
    page.keyboard.press("d")
    expect(page.locator("mark")).to_be_visible()


def test_several_criteria_take_one_key_each_and_idle_time_is_not_charged(desk, install):
    rows = [data.verdict(0, 50, criterion="score"), data.verdict(0, "pass", criterion="safe")]
    page = desk(data.singles(1) + rows, "--scale", "0-100")
    page.clock.install()
    page.reload()
    pages.on_screen(page)
    page.clock.fast_forward("10:00")
    page.keyboard.type("85")
    page.keyboard.press("Enter")
    page.keyboard.press("2")
    pages.saved(page)
    assert [row["label"] for row in gold(install)] == [85, "fail"]
    assert 45 <= json.loads(install.run("team", "p", "--json"))["people"][0]["pace"]["value"] < 120


def test_a_newcomer_practises_with_feedback(desk, install):
    install.run(
        "import",
        "p",
        data.write_jsonl(install.folder / "x.jsonl", data.singles(1) + [data.label(0, "fail", who) for who in "xy"]),
    )
    install.run("configure", "p", "practice=1")
    page = desk(data.singles(2))
    page.keyboard.press("1")
    expect(page.get_by_text("Not quite. The agreed label is Fail.")).to_be_visible()
    page.keyboard.press("Enter")
    assert pages.on_screen(page)[0] == "Question 1?"
    pages.saved(page)
    assert [row["label"] for row in gold(install)] == ["fail"]


def test_two_annotators_disagree_and_the_lead_settles_freezes_and_downloads(install, browser):
    install.run(
        "import", "p", data.write_jsonl(install.folder / "rows.jsonl", [*data.singles(1), data.verdict(0, "pass")])
    )
    install.run("configure", "p", "labels_per_item=2")
    with install.serving() as url:
        lead = pages.join(browser, install.first_account_link, "lead")
        for name, key in (("annotator-1", "1"), ("annotator-2", "2")):
            page = pages.join(browser, pages.invitation(lead, f"{url}/p/p", "none"), name)
            pages.on_screen(page)
            page.keyboard.press(key)
            pages.saved(page)
        lead.goto(f"{url}/p/p/")
        lead.get_by_role("link", name="Settle disputes").click()
        expect(lead.locator("label", has_text="fail")).to_contain_text("annotator-2@example.com")
        lead.wait_for_load_state()
        lead.keyboard.press("2")
        expect(lead.get_by_role("status")).to_contain_text("as fail; judge said pass")
        lead.get_by_role("link", name="Gold sets").click()
        lead.get_by_role("button", name="Freeze").click()
        with lead.expect_download() as download:
            lead.get_by_role("button", name="Download", exact=True).click()
        content = download.value.path().read_bytes()
        assert hashlib.sha256(content).hexdigest() == lead.input_value("#hash")
    assert json.loads(content)["label"] == "fail"
    assert b"example.com" not in content


def test_settings_ask_only_what_applies(desk, install):
    page = desk([*data.singles(2), data.label(0, "pass")])
    page.goto(f"{install.url}/p/p/settings#id_overlap")
    expect(page.get_by_label("Share that gets a second label")).to_be_visible()
    expect(page.get_by_text("What does this edit change?")).to_be_hidden()
    page.get_by_label("Guidelines").fill("Be strict.")
    page.get_by_label("Only the wording").check()
    page.get_by_role("button", name="Save guidelines").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    page.get_by_role("link", name="Add a criterion").click()
    expect(page.get_by_label("Scale or categories")).to_be_hidden()
    page.get_by_label("Kind of label").select_option("A score on a scale")
    expect(page.get_by_label("Scale or categories")).to_be_visible()
