"""Calibrate beside Label Studio Community in one run: the same PostgreSQL, items and number of web workers."""

import gzip
import re
import statistics
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import psycopg
from playwright.sync_api import Error as BrowserError

from benchmarks.labelling_step import rows
from benchmarks.peer import Calibrate, LabelStudio
from tests import services

VERSION, ROOT = "1.23.2", Path(__file__).resolve().parents[1]
TEAM, LABELLED, PRESSES = 20, 10_000, 20
Side = Calibrate | LabelStudio

# Resolves with the milliseconds from the next key press to the frame that shows another item.
WATCH = """selector => {
  const shown = () => document.querySelector(selector)?.textContent.match(/Item \\d+\\./)?.[0];
  const before = shown();
  window.took = new Promise((resolve) => addEventListener("keydown", (event) => {
    const look = () =>
      shown() && shown() !== before ? resolve(performance.now() - event.timeStamp) : requestAnimationFrame(look);
    requestAnimationFrame(look);
  }, { capture: true, once: true }));
}"""


def seconds(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def steps(side: Side, person: Any, task: Any, duration: float, most: int) -> list[float]:
    """Milliseconds to store a label and get the next item, over and over."""
    times, deadline = [], time.perf_counter() + duration
    while len(times) < most and (started := time.perf_counter()) < deadline:
        task = side.step(person, task)
        times.append(1000 * (time.perf_counter() - started))
    return times


def labels_a_second(side: Side) -> float:
    tasks = list(map(side.next, side.people))
    with ThreadPoolExecutor(TEAM) as pool:
        started = time.perf_counter()
        done = sum(pool.map(lambda person, task: len(steps(side, person, task, 15, 200)), side.people, tasks))
    return done / (time.perf_counter() - started)


def in_browser(side: Side) -> Iterator[tuple[str, float]]:
    with services.chromium() as browser:
        page = browser.new_page()
        side.sign_in(page)
        page, responses = browser.new_context(storage_state=page.context.storage_state()).new_page(), []
        page.set_default_timeout(180_000)
        page.on("requestfinished", lambda request: responses.append(request.response()))
        side.open_labelling(page)
        page.locator(side.item_on_screen, has_text=re.compile(r"Item \d+\.")).wait_for()
        size = 0
        for response in list(responses):
            with suppress(BrowserError):  # A redirect has no body.
                size += len(gzip.compress(response.body()))
        yield "Labelling page, cold, gzipped (KB)", size / 1000
        times = []
        for _ in range(PRESSES):
            page.wait_for_timeout(500)
            for key in side.keys[:-1]:
                page.keyboard.press(key)
            page.evaluate(WATCH, side.item_on_screen)
            page.keyboard.press(side.keys[-1])
            times.append(page.evaluate("window.took"))
        page.wait_for_timeout(1000)
        yield "Key press to next item (ms)", statistics.median(times)


def analyse(side: Side) -> None:
    if side.database:
        with psycopg.connect(side.database, autocommit=True) as connection:
            connection.execute("ANALYZE")


def memory(pid: int) -> float:
    """Megabytes of the whole process tree, with shared pages counted once."""
    texts = (Path(f"/proc/{each}/smaps_rollup").read_text() for each in [pid, *services.descendants(pid)])
    return sum(int(re.findall(r"^Pss:\s+(\d+)", text, re.MULTILINE)[0]) for text in texts) / 1000


def measure(side: Side, sizes: list[int]) -> Iterator[tuple[str, float]]:
    started = time.perf_counter()
    side.first_start()
    yield "First start to first page (s)", side.ready - started
    with side.serving() as pid:
        with ThreadPoolExecutor(8) as pool:  # Enough at once to reach every web worker.
            list(pool.map(services.answers, [f"{side.url}/"] * 64))
        time.sleep(5)
        yield "Idle memory (MB)", memory(pid)
        for size in sizes:
            yield (
                f"Import of {size:,} (items a second)",
                size / seconds(side.prepare(f"p{size}", list(rows(size)), TEAM)),
            )
            analyse(side)
            times = steps(side, side.lead, side.next(side.lead), 20, 500)
            yield f"Step at {size:,} items, median (ms)", statistics.median(times)
            yield f"Step at {size:,} items, p95 (ms)", statistics.quantiles(times, n=20, method="inclusive")[-1]
            if size == sizes[0]:
                before = side.labelled()
                yield from in_browser(side)
                assert side.labelled() == before + PRESSES
                yield f"{TEAM} annotators (labels a second)", labels_a_second(side)
        count = min(LABELLED, sizes[0])
        side.prepare("labelled", list(rows(count, labelled=count)), 1)()
        exported = []
        yield f"Export of {count:,} labelled items (s)", seconds(lambda: exported.append(side.export()))
        assert exported == [count]
        yield "Memory after all that (MB)", memory(pid)


def installed(environment: Path, *packages: object) -> Path:
    """Each side runs as its users install it: in an environment of its own, without developers' tools."""
    subprocess.run(["uv", "venv", "-q", environment], check=True)
    options = ["-q", "--no-config", "--compile-bytecode", "--reinstall-package", "calibrate-judges"]
    subprocess.run(["uv", "pip", "install", *options, "--python", environment, *map(str, packages)], check=True)
    return environment


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--environment", type=Path, help="one that has label-studio and gunicorn; default: a new one")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    options, results = parser.parse_args(), {}
    with ExitStack() as stack:
        postgres = stack.enter_context(services.Postgres())

        def folder() -> Path:
            return Path(stack.enter_context(tempfile.TemporaryDirectory()))

        environment = options.environment or installed(folder(), f"label-studio=={VERSION}", "gunicorn")
        peer, own = LabelStudio(folder(), postgres.new_database(), environment), installed(folder(), ROOT)
        for side in (peer, Calibrate(folder(), postgres.new_database(), own), Calibrate(folder(), None, own)):
            for name, value in measure(side, options.sizes):
                print(f"{side.name}: {name}: {value:,.2f}", file=sys.stderr)
                results.setdefault(name, []).append(value)
    print("| | Label Studio | Calibrate | Better by | Calibrate on SQLite |\n|---|---|---|---|---|")
    for name, (theirs, ours, lite) in results.items():
        spell = "{:,.0f}".format if ours >= 100 else "{:,.1f}".format
        ratio = ours / theirs if "a second" in name else theirs / ours
        print(f"| {name} | {spell(theirs)} | {spell(ours)} | {ratio:,.1f}x | {spell(lite)} |")


if __name__ == "__main__":
    main()
