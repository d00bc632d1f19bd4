"""Time and peak memory of exporting, freezing, backing up, restoring and purging, each as a whole command.

python -m benchmarks.exports [--items 10000] [--labelled 10000] [--postgres]
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests import services

FORMATS = ["jsonl", "csv", "xlsx", "parquet", "dpo", "kto", "openai", "promptfoo", "inspect"]


def write_rows(path: Path, items: int, labelled: int) -> None:
    """Pairs of about 1.3 KB, each with a verdict in both orders."""
    draw = random.Random(0)
    words = ["".join(draw.choices("etaoinshrdlu", k=draw.randint(2, 9))) for _ in range(5000)]
    with path.open("w") as file:
        for n in range(items):
            prompt, a, b = (" ".join(draw.choices(words, k=count)) for count in (20, 90, 90))
            rows = [{"id": n, "prompt": prompt, "response_a": a, "response_b": b, "model_a": "x", "model_b": "y"}]
            rows += [{"item_id": n, "judge": "j", "verdict": draw.choice("ab"), "order": o} for o in ("ab", "ba")]
            if n % (items // labelled) == 0:
                rows.append({"item_id": n, "annotator": f"simulated-{n % 5}", "label": draw.choice("ab")})
            file.writelines(json.dumps(row) + "\n" for row in rows)


def measure(install: services.Install, *arguments: object) -> None:
    started = time.perf_counter()
    command = [*install.command, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, env=install.environment, cwd=install.folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        log.seek(0)
        assert status == 0, log.read()
    seconds, processor = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    name = " ".join(map(str, arguments)).removesuffix(" -o out")
    print(f"| `{name}` | {seconds:.2f} | {processor:.2f} | {usage.ru_maxrss / 1024:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--labelled", type=int, default=10_000)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(services.Postgres()) if options.postgres else None
        install, empty = (
            services.Install(
                folder, CALIBRATE_HOME=str(folder / name), **({"DATABASE_URL": server.new_database()} if server else {})
            )
            for name in ("home", "empty")
        )
        write_rows(folder / "rows.jsonl", options.items, min(options.labelled, options.items))
        install.run("import", "p", "rows.jsonl")
        (folder / "rows.jsonl").unlink()
        print("| Command | Seconds | Processor seconds | Peak MB |\n|---|--:|--:|--:|")
        measure(install, "gold", "list", "p")
        for format in FORMATS:
            measure(install, "export", "p", "--format", format, "-o", "out")
        measure(install, "gold", "freeze", "p", "v1")
        measure(install, "export", "p", "--set", "v1", "-o", "out")
        measure(install, "gold", "diff", "p", "v1")
        for format in ("jsonl", "parquet"):
            measure(install, "export", "p", "--final", "--format", format, "-o", "out")
        measure(install, "backup", "backup.zip")
        measure(empty, "restore", "backup.zip")
        measure(install, "purge", "p", "--id", "0")


if __name__ == "__main__":
    main()
