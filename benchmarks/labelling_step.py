"""Storing a label and getting the next item, in a small project and a large one on the same server.

Steps alternate between the projects, so that both meet the same load on the machine.
"""

import json
import statistics
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import product
from random import Random

import httpx

from tests import services

COUNT_QUERIES = """
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
client = Client(headers={{"Authorization": "Bearer {token}"}})
task = client.post("/api/v1/projects/{slug}/next").json()["task"]
with CaptureQueriesContext(connection) as queries:
    body = {{"values": {{"overall": "tie"}}, "next": True}}
    client.post(f"/api/v1/tasks/{{task['id']}}/label", body, "application/json")
print(len(queries))
"""


def rows(items: int, labelled: int = 0, samples: int = 1, words: int = 200) -> Iterator[dict[str, object]]:
    """Made-up pairs, of about 3 KB by default, with verdicts in both orders and, on some, a simulated label."""
    random, values = Random(items), ["a", "a", "a", "b", "tie"]
    vocabulary = ["".join(random.choices("etaoinshrdlu", k=random.randint(2, 9))) for _ in range(5000)]
    texts = [" ".join(random.choices(vocabulary, k=words)) for _ in range(500)]
    for n in range(items):
        (a, b), truth = random.sample(texts, 2), random.choice(values)
        item = {"id": n, "prompt": f"Item {n}. {a[:300]}", "group": n // 4, "response_a": a, "response_b": b}
        yield item | {"model_a": f"model-{n % 3}", "model_b": f"model-{3 + n % 2}"}
        for order, sample in product(("ab", "ba"), range(samples)):
            verdict = truth if random.random() < 0.6 else random.choice(values)
            yield {"item_id": n, "judge": "judge", "order": order, "sample": sample, "verdict": verdict}
        if labelled and n % (items // labelled) == 0:
            yield {"item_id": n, "annotator": "simulated", "label": truth}


def step(client: httpx.Client, slug: str, task: str) -> tuple[str, float]:
    started = time.perf_counter()
    body = {"values": {"overall": "first"}, "next": True}
    following = client.post(f"/tasks/{task}/label", json=body).raise_for_status().json()["task"]["id"]
    return following, 1000 * (time.perf_counter() - started)


def measure(install: services.Install, database: str, sizes: list[int], steps: int) -> None:
    tokens, queries, rates = {}, {}, {}
    for size in sizes:
        path, slug = install.folder / "rows.jsonl", f"p{size}"
        with path.open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows(size))
        started = time.perf_counter()
        install.run("import", slug, path)
        rates[size] = size / (time.perf_counter() - started)
        install.run("configure", slug, "budget=90%")
        tokens[size] = install.run("token", "annotator@example.com", "--project", slug).strip()
        count = COUNT_QUERIES.format(token=tokens[size], slug=slug)
        queries[size] = " and ".join(install.run("shell", "-v0", "-c", count).strip() for _ in ("audit", "targeted"))
    times: dict[int, list[float]] = {size: [] for size in sizes}
    with install.serving():
        clients = {size: install.client(token) for size, token in tokens.items()}
        tasks = {size: clients[size].post(f"/projects/p{size}/next").json()["task"]["id"] for size in sizes}
        for _ in range(steps):
            for size in sizes:
                tasks[size], took = step(clients[size], f"p{size}", tasks[size])
                times[size].append(took)
    for size in sizes:
        median, p95 = statistics.median(times[size]), statistics.quantiles(times[size], n=20)[-1]
        ratio = median / statistics.median(times[sizes[0]])
        print(
            f"| {database} | {size:,} | {queries[size]} | {median:.1f} | {p95:.1f} | {ratio:.2f} | {rates[size]:,.0f} |"
        )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--steps", type=int, default=500)
    options = parser.parse_args()
    print("| Database | Items | Queries | Median ms | p95 ms | Ratio | Imported a second |\n" + "|---" * 7 + "|")
    for database in ("SQLite", "PostgreSQL"):
        with ExitStack() as stack:
            install = services.Install(stack.enter_context(tempfile.TemporaryDirectory()))
            if database == "PostgreSQL":
                install.environment["DATABASE_URL"] = stack.enter_context(services.Postgres()).new_database()
            measure(install, database, options.sizes, options.steps)


if __name__ == "__main__":
    main()
