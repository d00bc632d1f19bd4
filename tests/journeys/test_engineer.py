"""An engineer has a spreadsheet of 150 graded answers with their passages, labels alone, and asks about the judge."""

import json
import re

from playwright.sync_api import expect
from xlsxwriter import Workbook

from tests import pages

ROWS, LABELS = 150, 40


def is_right(plan):
    return plan % 3 > 0


def judge_passes(plan):
    """It lets nine wrong answers in ten through."""
    return is_right(plan) or plan % 30 != 3


def write_sheet(path):
    with Workbook(path) as book:
        sheet = book.add_worksheet("Results")
        sheet.write_row(0, 0, ["#", "Question", "Retrieved passages", "Answer", "Correct (GPT-4o)", "Judge reasoning"])
        for plan in range(1, ROWS + 1):
            passages = f"[1] Plan {plan} gives refunds for 30 days.\n\n[2] Plans are billed monthly."
            answer = f"You have {30 if is_right(plan) else 60} days [1]."
            question = f"How long is the refund window on plan {plan}?"
            sheet.write_row(plan, 0, [plan, question, passages, answer, int(judge_passes(plan)), "So the judge says."])
        sheet.write_row(ROWS + 1, 3, ["Average", 0.97])
    return path


def test_from_a_spreadsheet_to_knowing_that_the_judge_is_lenient(install, browser, tmp_path):
    with install.serving() as url:
        page = pages.join(browser, install.first_account_link, "engineer")
        page.get_by_role("link", name="New project").click()
        page.get_by_label("Name").fill("Support bot")
        page.get_by_role("button", name="Create project").click()
        page.wait_for_url("**/p/support-bot/**")
        install.seed("support-bot")
        page.get_by_role("link", name="Import", exact=True).click()
        page.get_by_label("Files", exact=True).set_input_files(write_sheet(tmp_path / "eval run 12.xlsx"))
        page.get_by_role("button", name="Import files").click()

        # Nothing has to be chosen.
        expect(page.get_by_label("Retrieved passages", exact=True)).to_have_value("context")
        expect(page.get_by_text("gpt_4o: fail")).to_be_visible()
        page.get_by_role("button", name="Import", exact=True).click()
        expect(page.get_by_text("150 items, 150 verdicts")).to_be_visible()
        page.get_by_role("link", name="Start labelling").click()

        seen = []
        for _ in range(LABELS):
            plan = int(re.search(r"plan (\d+)", pages.on_screen(page)[0])[1])
            shown, task = page.inner_text("#stage"), page.get_attribute("#stage", "data-task")
            assert f"Plan {plan} gives refunds" in shown
            assert "judge says" not in page.content()
            seen.append(plan)
            page.keyboard.press("1" if is_right(plan) else "2")
            page.wait_for_selector(f'#stage[data-task]:not([data-task="{task}"])')
        pages.saved(page)

        page.goto(f"{url}/p/support-bot/")
        for text in ("Can I trust the judge?", "Failures caught", f"{LABELS} of {ROWS} items labelled"):
            expect(page.get_by_text(text).first).to_be_visible()
        assert page.problems == []
        page.context.close()

    figures = {row["name"]: row for row in json.loads(install.run("report", "support-bot", "--json"))["figures"]}
    assert (len(set(seen)), figures["labels"]["value"]) == (LABELS, LABELS)
    assert figures["fail_recall"]["n"] == sum(not is_right(plan) for plan in seen)
    assert figures["fail_recall"]["value"] < 0.6
    assert figures["pass_recall"]["value"] > 0.9
