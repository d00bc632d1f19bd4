"""Time and peak memory of `calibrate import`, for each format at two sizes.

python -m benchmarks.imports [--sizes 10000 100000] [--postgres] [FORMAT...]
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from tests import services
from tests.files import samples

PAD = " Some more words of an answer." * 15
MEMORY_MB = 500
SLACK = 1.25


class Cost(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float


def measure(name: str, size: int, postgres: services.Postgres | None) -> Cost:
    write, make = samples.FORMATS[name]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / name
        # A child's peak memory starts at its parent's, so the file is written by another child.
        if not (writer := os.fork()):
            write(path, (make(n, pad=PAD) for n in range(size)))
            os._exit(0)
        os.waitpid(writer, 0)
        install = services.Install(folder, **({"DATABASE_URL": postgres.new_database()} if postgres else {}))
        install.attempt("imports", "none")  # Makes the tables.
        started = time.perf_counter()
        with install.started("import", "p", path) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status or f"{size:,} items" not in install.log.read_text():
            sys.exit(install.log.read_text())
        return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(samples.FORMATS))
    parser.add_argument("--sizes", nargs="+", type=int, default=[10_000, 100_000])
    parser.add_argument("--postgres", action="store_true")
    given, missed = parser.parse_args(), []
    with services.Postgres() if given.postgres else nullcontext() as postgres:
        print("| Format | Items | Seconds | CPU seconds | Items a second | Peak MB |\n|---|--:|--:|--:|--:|--:|")
        for name in given.formats:
            costs = []
            for size in given.sizes:
                costs.append(cost := measure(name, size, postgres))
                figures = f"{cost.seconds:.1f} | {cost.cpu:.1f} | {size / cost.seconds:,.0f} | {cost.megabytes:.0f}"
                print(f"| {name} | {size:,} | {figures} |", flush=True)
            if costs[-1].cpu / costs[0].cpu > SLACK * given.sizes[-1] / given.sizes[0]:
                missed.append(f"{name}: time grows faster than size")
            if costs[-1].megabytes > MEMORY_MB * (1 if given.sizes[-1] <= 100_000 else 2):
                missed.append(f"{name}: too much memory")
    sys.exit("\n".join(missed) or None)


if __name__ == "__main__":
    main()
