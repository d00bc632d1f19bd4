"""An annotator labels 200 long pairs by keyboard, and then some on a phone."""

import json

from playwright.sync_api import expect

from tests import data, pages
from tests.journeys import long_items

AT_DESK, ON_PHONE = 200, 8
DOUBLE_TAP = 600
"""Milliseconds. A second tap sooner than this may be ignored."""
LOOK = """() => {
  const stage = document.getElementById("stage");
  const all = (selector) => [...stage.querySelectorAll(selector)];
  const direction = (selector) => all(selector).map((node) => getComputedStyle(node).direction);
  const boxes = [document.documentElement, stage, ...all("pre")];
  return {
    right: all(".response .raw").findIndex((raw) => raw.textContent.endsWith("✓")),
    top: stage.scrollTop,
    cut: boxes.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.tagName),
    lists: direction(".response ol > li"),
    code: direction("pre, code"),
    lines: all(".response:first-child mtr").length,
    instructions: all(".standing").map((part) => part.open),
    calls: all("div.tool").map((call) => call.innerText),
  };
}"""


def look(page):
    page.wait_for_selector("#stage[data-task]")
    seen = page.evaluate(LOOK)
    assert seen["top"] == 0
    assert set(seen["lists"]) <= {"rtl"} and set(seen["code"]) <= {"ltr"} and seen["lines"] in (0, 4)
    assert all("Zürich" in call for call in seen["calls"])
    return seen


def label_at_the_desk(page):
    seen = []
    for _ in range(AT_DESK):
        seen.append(look(page))
        pages.press(page, ("ArrowLeft", "ArrowRight")[seen[-1]["right"]])
    assert not any(item["cut"] for item in seen)
    assert sum(bool(item["lists"]) for item in seen) > 30 and sum(item["lines"] > 0 for item in seen) > 30
    first, *later = [shown for item in seen for shown in item["instructions"]]
    assert first and later and not any(later)


def use_the_tools(page):
    """Undo says what was chosen, letters work on an Arabic keyboard, and Space scrolls after a click."""
    right = look(page)["right"]
    page.keyboard.press("3")
    page.dispatch_event("#stage", "keydown", {"key": "ع", "code": "KeyU"})
    expect(page.get_by_text("Undone. You had chosen Tie.")).to_be_visible()
    page.set_viewport_size({"width": 1280, "height": 400})
    page.get_by_role("button", name="Raw").click()
    page.keyboard.press("Space")
    page.wait_for_function("() => document.getElementById('stage').scrollTop > 0")
    expect(page.get_by_role("button", name="Raw")).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("d")
    expect(page.locator("mark").first).to_be_in_viewport()
    page.wait_for_timeout(pages.DOUBLE_PRESS)
    page.keyboard.press("12"[right])
    pages.saved(page)


def label_on_the_phone(page):
    expect(page.get_by_text("Prefer the correct one.")).to_be_visible()
    expect(page.get_by_role("button", name="Tie")).to_be_hidden()
    page.get_by_role("button", name="Close").tap()
    assert page.locator("#stage").bounding_box()["height"] > 0.72 * page.viewport_size["height"]
    for button in page.locator("button:visible").all():
        assert button.bounding_box()["height"] >= 40
    for done in range(AT_DESK + 2, AT_DESK + 2 + ON_PHONE):
        seen = look(page)
        assert set(seen["cut"]) <= {"PRE"}
        page.locator(".response .rendered").last.evaluate("text => text.scrollIntoView({block: 'end'})")
        expect(page.get_by_role("heading", name="Response 2")).to_be_in_viewport()
        page.wait_for_timeout(DOUBLE_TAP)
        page.get_by_role("button", name=f"Response {seen['right'] + 1}").tap()
        expect(page.locator("#done")).to_have_text(str(done))


def test_long_items_by_keyboard_and_then_by_touch(install, browser):
    items, truth = long_items.pairs(AT_DESK + 1 + ON_PHONE + 2)
    install.seed("p")
    install.run("import", "p", data.write_jsonl(install.folder / "items.jsonl", items))
    with install.serving() as url:
        lead = pages.join(browser, install.first_account_link, "lead")
        lead.goto(f"{url}/p/p/settings")
        lead.get_by_label("Guidelines").fill("Prefer the correct one.")
        lead.get_by_role("button", name="Save guidelines").click()
        expect(lead.get_by_text("Saved.")).to_be_visible()

        desk = pages.join(browser, pages.invitation(lead, f"{url}/p/p", "none"), "annotator")
        expect(desk.get_by_text("Prefer the correct one.")).to_be_visible()
        look(desk)
        desk.keyboard.press("g")
        desk.reload()
        look(desk)
        expect(desk.get_by_text("Prefer the correct one.")).to_be_hidden()
        label_at_the_desk(desk)
        use_the_tools(desk)

        touch = {"viewport": {"width": 360, "height": 660}, "has_touch": True, "is_mobile": True}
        phone = browser.new_context(storage_state={"cookies": desk.context.cookies()}, **touch).new_page()
        desk.close()
        phone.set_default_timeout(60_000)
        phone.goto(f"{url}/p/p/label")
        label_on_the_phone(phone)
        pages.saved(phone)

    gold = [json.loads(line) for line in install.run("export", "p").splitlines()]
    assert len(gold) == AT_DESK + 1 + ON_PHONE
    assert all(row["label"] == truth[row["id"]] for row in gold)
    assert desk.problems == []
