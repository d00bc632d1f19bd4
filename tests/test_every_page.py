"""Every page in Chromium: empty and full, light and dark, wide and on a phone. SCREENSHOTS=folder keeps pictures."""

import json
import os
import re
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from django.urls import resolve

from tests import pages, services
from tests.conftest import started
from tests.judging import servers
from tests.test_access import PAGES

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
AXE = CACHE / "calibrate-ci/axe/node_modules/axe-core/axe.min.js"
PROJECTS = ("demo", "sums", "empty")
# The first view gets every rule. The others get those whose answer they can change.
VIEWS = {
    "light": ("light", 1280, None),
    "dark": ("dark", 1280, ["color-contrast", "link-in-text-block"]),
    "phone": ("light", 360, ["scrollable-region-focusable", "link-name", "button-name"]),
}
# What htmx logs when a page is left in the middle of a poll. A failed request is logged by the browser too.
LEAVING = ("htmx:afterRequest", "htmx:sendAbort", "htmx:sendError")
INSPECT = """async (only) => {
  const folds = document.querySelectorAll("main details:not([open])");
  for (const fold of folds) fold.open = true;
  const { violations } = await axe.run({ resultTypes: ["violations"], ...(only && { runOnly: only }) });
  const faults = violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 150)} ${nodes[0].any[0]?.message ?? ""}`);
  for (const box of document.querySelectorAll("html, #stage")) {
    if (box.scrollWidth > box.clientWidth) faults.push(`scrolls sideways by ${box.scrollWidth - box.clientWidth}px`);
  }
  for (const fold of folds) fold.open = false;
  return faults;
}"""


@contextmanager
def axe_source():
    if not AXE.exists():
        raise services.Missing("axe-core is not installed: see .ci/setup/axe.sh")
    yield AXE.read_text()


class Tour:
    """Visits each route once a project, and follows links to find the addresses that hold an id."""

    def __init__(self, browser, url, axe):
        self.page, self.axe = browser.new_context(base_url=url).new_page(), axe
        self.page.set_default_timeout(60_000)
        self.page.on("pageerror", lambda error: self.fault(error))
        self.page.on(
            "console", lambda line: line.type == "error" and line.text not in LEAVING and self.fault(line.text)
        )
        self.seen, self.faults, self.address = set(), [], ""

    def fault(self, what):
        self.faults.append(f"{self.address}: {what}")

    def walk(self, addresses):
        for address in addresses:
            match = resolve(urlsplit(address).path)
            key = (match.route, match.kwargs.get("slug"))
            if key not in self.seen:
                self.seen.add(key)
                if self.is_page(address):
                    addresses += self.inspect(address, f"{key[1] or 'site'}-{match.url_name}")

    def is_page(self, address):
        """Not a download, a fragment, a redirect, or an address that only takes a form."""
        self.address, reply = address, self.page.request.get(address, max_redirects=0, timeout=60_000)
        if reply.status >= 500:
            self.fault(f"status {reply.status}")
        return reply.ok and "content-disposition" not in reply.headers and reply.body().startswith(b"<!doctype")

    def inspect(self, address, name):
        """Returns the page's links."""
        page = self.page
        page.goto(address)
        page.wait_for_selector(".htmx-request", state="detached")
        page.evaluate(self.axe)
        for view, (scheme, width, rules) in VIEWS.items():
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{name}-{view}.png", full_page=True)
            for fault in page.evaluate(INSPECT, rules):
                self.fault(f"{view}: {fault}")
        return page.evaluate("[...document.querySelectorAll('a[href^=\"/\"]')].map(link => link.getAttribute('href'))")


def test_every_page_is_accessible_fits_its_screen_and_logs_no_error(request, install, browser):
    if request.config.getoption("postgres"):
        pytest.skip("pages look the same on either database")
    axe = started(request, axe_source())
    install.environment |= {servers.KEY_VARIABLE: servers.KEY, "PYTHONPATH": str(request.config.rootpath)}
    install.run("demo")
    install.run("shell", "-c", "from tests import showcase; showcase.build()")
    signed_in, signed_out = json.loads((install.folder / "addresses.json").read_text())
    plain = [f"/{route}".replace("<project:slug>", slug) for route in PAGES for slug in PROJECTS]

    with install.serving() as url:
        tour = Tour(browser, url, axe)
        tour.walk([*signed_out, "/sign-in"])
        tour.seen.remove(("", None))
        tour.page.goto("/sign-in")
        tour.page.get_by_label("Email").fill("lead@example.com")
        tour.page.get_by_label("Password").fill(pages.PASSWORD)
        tour.page.get_by_role("button", name="Sign in").click()
        tour.page.wait_for_url("/")
        tour.walk([address for address in plain if "<" not in address] + signed_in + ["/api/v1/docs"])

        fillers = {"project": "sums", "int": "1", "uuid": str(uuid.uuid4()), "str": "v1", "slug": "jsonl"}
        for route in set(PAGES) - {route for route, _ in tour.seen}:
            address = "/" + re.sub(r"<(\w+):\w+>", lambda found: fillers[found[1]], route)
            if not route.endswith("/differences") and tour.is_page(address):
                tour.inspect(address, f"sums-{resolve(address).url_name}")
    assert len(tour.seen) > 100
    assert not tour.faults, "\n".join(tour.faults)
