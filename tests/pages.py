"""Driving the product in Chromium."""

from playwright.sync_api import expect

PASSWORD = "correct horse 9"
DOUBLE_PRESS = 130
"""Milliseconds. Sooner than this, the same key again counts as a slip."""
expect.set_options(timeout=60_000)


def join(browser, link, name, **options):
    """A new browser profile that has made an account from the link. `page.problems` collects script errors."""
    page = browser.new_context(**options).new_page()
    page.set_default_timeout(60_000)
    page.problems = []
    page.on("pageerror", lambda error: page.problems.append(str(error)))
    page.on("console", lambda line: "Content Security Policy" in line.text and page.problems.append(line.text))
    page.goto(link)
    page.get_by_label("Email").fill(f"{name}@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Create account").click()
    page.wait_for_url(lambda url: "/join/" not in url)
    return page


def invitation(lead, project_url, budget=None):
    lead.goto(f"{project_url}/team/access")
    if budget:
        lead.get_by_label("Budget for each batch").fill(budget)
    lead.get_by_role("button", name="Create invitation link").click()
    return lead.get_by_label("One-time link").input_value()


def on_screen(page, pause=DOUBLE_PRESS):
    """The verbatim prompt and responses of the item shown. With no `pause`, give the label with `press`."""
    page.wait_for_selector("#stage[data-task]")
    page.wait_for_timeout(pause)
    texts = "nodes => nodes.map(node => node.querySelector('.raw')?.textContent ?? '')"
    return page.eval_on_selector_all("#stage section.given:first-child, #stage .response", texts)


def press(page, key):
    """Pauses only when the key is the same as the last."""
    if key == getattr(page, "last_key", None):
        page.wait_for_timeout(DOUBLE_PRESS)
    page.last_key = key
    page.keyboard.press(key)


def saved(page):
    expect(page.locator("#saving")).to_have_text("· saved")
