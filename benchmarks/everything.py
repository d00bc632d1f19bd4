"""Every lead's page, reading API call and command on three awkward projects, slowest first."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import Any

import httpx

from benchmarks.labelling_step import rows
from benchmarks.scale import PAGES, SESSION
from tests import services

CALLS = ["report", "team", "results", "plan?target=0.9", "report-card", "drift", "judges", "export", "imports"]
COMMANDS = ["configure", "imports", "export", "report", "team", "audit", "drift", "plan --target 0.9"]


def projects() -> dict[str, list[dict[str, Any]]]:
    random = Random(0)
    others = [
        {"item_id": n, "judge": f"judge-{judge}", "order": order, "verdict": random.choice("ab")}
        for judge in range(45)
        for n in range(400)
        for order in ("ab", "ba")
    ]
    return {
        "small": list(rows(200, 100)),
        "46-judges": [*rows(400, 400), *others],
        "100-KB": list(rows(200, 100, words=15_000)),
    }


def work(install: services.Install, slug: str, cookies: dict[str, str]) -> Iterator[tuple[str, Callable[[], Any]]]:
    api = install.client(install.run("token", "lead@example.com", "--project", slug, "--role", "lead").strip())
    browser = httpx.Client(base_url=f"{install.url}/p/{slug}/", cookies=cookies, timeout=300)

    def get(client: httpx.Client, path: str) -> None:
        client.get(path).raise_for_status()

    yield from ((f"page /{page}", partial(get, browser, page)) for page in PAGES)
    yield from ((f"GET {call}", partial(get, api, f"/projects/{slug}/{call}")) for call in CALLS)
    for name, *options in map(str.split, COMMANDS):
        yield f"calibrate {name}", partial(install.run, name, slug, *options)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        install, made, times = services.Install(folder), projects(), []
        for slug, content in made.items():
            (install.folder / "rows.jsonl").write_text("\n".join(map(json.dumps, content)))
            install.run("import", slug, "rows.jsonl", "--labels-random")
        install.run("token", "lead@example.com", "--project", "small")
        cookies = {"calibrate_session": install.run("shell", "-v0", "-c", SESSION).strip()}
        with install.serving():
            for slug in made:
                for name, run in work(install, slug, cookies):
                    started = time.perf_counter()
                    run()
                    times.append((time.perf_counter() - started, slug, name))
    print(f"{sum(took < 1 for took, *_ in times)} of {len(times)} took under a second, with nothing cached.")
    for took, slug, name in sorted(times, reverse=True):
        print(f"{took:6.2f} s  {slug:<10} {name}")


if __name__ == "__main__":
    main()
