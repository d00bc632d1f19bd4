"""A very large project beside a small one: import, labelling quiet and busy, every lead's page, and export."""

import html
import os
import re
import statistics
import subprocess
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import msgspec

from benchmarks.labelling_step import rows, step
from tests import services

SMALL, BUSY_IMPORT = 10_000, 100_000
PAGES = [
    *("", "comparison", "items", "items?show=all&page=9999", "items?show=unlabelled", "items?show=no_verdict"),
    *("items?q=Item+4242.", "items?low=0&high=0.5", "judges", "report-card", "drift"),
    *("results", "results/plan", "results/learning", "team", "team/disputes", "team/access", "gold", "import"),
    *("settings", "label"),
]
SESSION = """
from django.test import Client
from annotations.models import User
client = Client()
client.force_login(User.objects.get(email="lead@example.com"))
print(client.session.session_key)
"""


def written(path: Path, items: int) -> Path:
    """Six verdicts an item, and a label on one in twenty. A file that is already there is used as it is."""
    if not path.exists():
        with (part := path.with_suffix(".part")).open("wb") as file:
            file.writelines(msgspec.json.encode(row) + b"\n" for row in rows(items, items // 20, samples=3, words=40))
        part.rename(path)
    return path


def command(install: services.Install, *arguments: object) -> str:
    """Its time and peak memory."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([*install.command, *map(str, arguments)], env=install.environment, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return f"{time.perf_counter() - started:,.0f} s, {usage.ru_maxrss / 1000:,.0f} MB"


def visit(browser: httpx.Client, pages: list[str], slowest: dict[str, float]) -> float:
    """Asks for the pages as a browser would, until none says that it is still working. Returns the seconds in all."""
    began, waiting = time.perf_counter(), {page: page for page in pages}
    while waiting:
        assert time.perf_counter() - began < 900, waiting
        for page, address in list(waiting.items()):
            started = time.perf_counter()
            text = browser.get(address).raise_for_status().text
            slowest[page] = max(slowest.get(page, 0), time.perf_counter() - started)
            if again := re.search(r'hx-get="([^"]*)" hx-trigger="(?:load delay|every)', text):
                waiting[page] = str(browser.base_url.join(page).join(html.unescape(again[1])))
            else:
                del waiting[page]
        time.sleep(0.5 * any("items" not in page for page in waiting))
    return time.perf_counter() - began


def p95(times: list[float]) -> float:
    return statistics.quantiles(times, n=20)[-1]


def measure(install: services.Install, files: dict[str, Path]) -> Iterator[tuple[str, str]]:
    install.run("import", "small", files["small"], "--labels-random")
    tokens = {"small": install.run("token", "lead@example.com", "--project", "small", "--role", "lead").strip()}
    with install.serving(), install.client(tokens["small"]) as client, ThreadPoolExecutor() as pool:
        task, quiet, busy = client.post("/projects/small/next").json()["task"]["id"], [], []
        work = [("import", "small", files["busy"], "--batch", "busy"), ("configure", "small", "audit_share=0.4")]
        for times, commands in ((quiet, []), (busy, [*work, ("backup", install.folder / "backup")])):
            done = pool.submit(lambda commands=commands: [install.run(*arguments) for arguments in commands])
            while not done.done() or len(times) < 300:
                task, took = step(client, "small", task)
                times.append(took)
                time.sleep(0.05)
            done.result()
    label = f"Step p95, quiet and during a {BUSY_IMPORT:,}-item import, a refit and a backup"
    yield label, f"{p95(quiet):.1f} and {p95(busy):.1f} ms ({p95(busy) / p95(quiet):.1f}x)"
    yield "The longest step during them", f"{max(busy):,.0f} ms"

    install.run("import", "base", files["small"], "--labels-random")
    yield "Import", command(install, "import", "large", files["large"], "--labels-random")
    yield "Export", command(install, "export", "large", "-o", os.devnull)
    yield "`report`, the first time", command(install, "report", "large")
    yield "`report` again", command(install, "report", "large")
    tokens = {
        s: install.run("token", "lead@example.com", "--project", s, "--role", "lead").strip() for s in ("base", "large")
    }
    with install.serving():
        cookies = {"calibrate_session": install.run("shell", "-v0", "-c", SESSION).strip()}
        browser = httpx.Client(base_url=f"{install.url}/p/large/", cookies=cookies, timeout=600)
        browser.get("../base/results")  # The server's first figures also load its libraries.
        slowest: dict[str, float] = {}
        searches, tabs = ([page for page in PAGES if page.startswith("items") == own] for own in (True, False))
        yield "Figures on every tab, after that", f"{visit(browser, tabs, slowest):.0f} s"
        yield "A search to the last item", f"{visit(browser, ['items?q=Item+4242.'], slowest):.1f} s"
        visit(browser, searches, slowest)

        clients, times = {slug: install.client(token) for slug, token in tokens.items()}, {slug: [] for slug in tokens}
        tasks = {slug: clients[slug].post(f"/projects/{slug}/next").json()["task"]["id"] for slug in tokens}
        for slug in [*tokens] * 300:
            tasks[slug], took = step(clients[slug], slug, tasks[slug])
            times[slug].append(took)
        yield "A fresh Overview after those steps", f"{visit(browser, [''], slowest):.0f} s"
        visit(browser, tabs, slowest)
    for page in sorted(slowest, key=lambda page: -slowest[page])[:3]:
        yield f"Page `/{page}`, at its slowest", f"{slowest[page]:.2f} s"
    yield "Pages always under a second", f"{sum(took < 1 for took in slowest.values())} of {len(PAGES)}"
    base, large = (statistics.median(times[slug]) for slug in tokens)
    yield f"Step median, at {SMALL:,} items and at full size", f"{base:.1f} and {large:.1f} ms ({large / base:.2f}x)"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--files", type=Path, help="a folder in which to keep the made-up files for the next run")
    options = parser.parse_args()
    with ExitStack() as stack:
        install = services.Install(stack.enter_context(tempfile.TemporaryDirectory()))
        if options.postgres:
            install.environment["DATABASE_URL"] = stack.enter_context(services.Postgres()).new_database()
        (folder := (options.files or install.folder).resolve()).mkdir(parents=True, exist_ok=True)
        sizes = {"small": SMALL, "busy": BUSY_IMPORT, "large": options.items}
        files = {name: written(folder / f"{size}.jsonl", size) for name, size in sizes.items()}
        for name, value in measure(install, files):
            print(f"| {name} | {value} |", flush=True)


if __name__ == "__main__":
    main()
