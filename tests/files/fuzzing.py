"""Damaged files for every reader. Anything but records or an InputError is a fault.

python -m tests.files.fuzzing SECONDS [FORMAT...] gives each format that much CPU time, and prints any fault's seed.
"""

import copy
import io
import json
import random
import sys
import tempfile
import time
import traceback
import zipfile
from contextlib import suppress
from pathlib import Path

from tests.files import samples

ODD = [None, True, -1, 0, 2, 1.5, 1e300, 10**400, float("nan"), float("inf"), "", " ", "a", "\0", "\ud800", "x" * 300]
ODD += [[], {}, [[]], [None], [{}], ["a", "b"], {"": 1}, [{"role": 1}], [{"role": "user", "content": [3]}], "[", "{}"]
BYTES = [
    b'"',
    b",",
    b";",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"[",
    b"]",
    b"{",
    b"}",
    b":",
    b"\\",
    b"NaN",
    b"[" * 3000,
    b"9" * 9,
]
MAPS = ["prompt=question", "a=1", "times=10", "verdict.x:y=judge_score", "context=output[0].a", "response:m=output"]
MAPS += ["label=human_score", "ignore=output", "id=question", "criterion=output", "sample=judge_score", "unparsed=3"]
MAPS += ["error=output", "times:judge_score=0.5", "pass_from=3", "fail_from:label=2", "4=pass", "label:ada=human_score"]


def _slots(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(inner)


def _change_values(rows, rng):
    for _ in range(rng.randint(1, 3)):
        if slots := [slot for row in rows for slot in _slots(row)]:
            (holder, key), (other, other_key) = rng.choice(slots), rng.choice(slots)
            if rng.random() < 0.2:
                del holder[key]
            else:
                holder[key] = copy.deepcopy(rng.choice(ODD) if rng.random() < 0.85 else other[other_key])


def _change_bytes(content, rng):
    for _ in range(rng.randint(1, 4)):
        at, length = rng.randrange(len(content) + 1), rng.choice([0, 1, 1, 1, 5, 50])
        new = rng.choice([rng.choice(BYTES), rng.randbytes(length), rng.randbytes(length), b""])
        content = content[:at] + new + content[at + length :]
    return content


def _change_member(content, rng):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(out, "w") as new:
        chosen = rng.choice([name for name in old.namelist() if name.startswith("xl/")])
        for name in old.namelist():
            member = old.read(name)
            new.writestr(zipfile.ZipInfo(name), _change_bytes(member, rng) if name == chosen else member)
    return out.getvalue()


def _rows(name, make):
    more = {
        "table.json": [[{"prompt": ["p", "q"], "response": ["r", "s"]}], [{"columns": ["a"], "data": [[1]]}], []],
        "fastchat.jsonl": [[samples.fastchat_pair(3, turn=2)], [samples.fastchat_single(3, turn=2)]],
        "langfuse.jsonl": [[samples.langfuse_score(1), samples.langfuse_observation(1, input="[]", output="x")]],
        "inspect.json": [[samples.inspect(3, graders=[("x", "GRADE: P")] * 2), samples.inspect(4, {"a": 0.5})]],
    }
    return [json.loads(json.dumps(rows)) for rows in [[make(n) for n in range(3)], *more.get(name, [])]]


def damaged(name, seed, folder):
    """A path, and the options to read it with."""
    rng, path, (write, make) = random.Random(seed), Path(folder) / name, samples.FORMATS[name]
    choices = _rows(name, make)
    rows = choices[0][: rng.randint(len(choices) == 1, 3)] + (rng.choice(choices[1:]) if choices[1:] else [])
    write(path, rows)
    if rng.random() < 0.6:
        _change_values(rows, rng)
        with suppress(Exception):  # Not every format can hold every value.
            write(path, rows)
    else:
        change = _change_member if name.endswith(".xlsx") and rng.random() < 0.8 else _change_bytes
        path.write_bytes(change(path.read_bytes(), rng))
    entries = rng.sample(MAPS, rng.choice([0, 0, 0, 0, 1, 3])) if name.startswith(("table", "label")) else []
    entries = [_change_bytes(e.encode(), rng).decode("latin-1") if rng.random() < 0.1 else e for e in entries]
    return path, {
        "map": entries,
        "pairs": rng.random() < 0.05,
        "scale": "1-5" * (name.startswith("table") and seed % 5 > 0),
    }


def attempt(name, seed, folder):
    """Previews and imports one damaged file, and rolls back. Returns whether it was accepted."""
    from django.db import transaction

    from annotations import projects
    from annotations.errors import InputError
    from calibrate.files import importer, outcome, preview, sources

    path, given = damaged(name, seed, folder)
    files, options = sources.from_paths([path]), outcome.Options(**given)
    with suppress(InputError), transaction.atomic():
        preview.of(files, options, {})
        records = list(sources.read(files, options))
        if seed % 3 == 0:  # Storing takes most of the time.
            importer.run(projects.create("fuzz"), records, options, quiet=True)
        transaction.set_rollback(True)
        return True
    return False


def main(seconds, *names):
    import os

    import django
    from django.core.management import call_command

    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"CALIBRATE_HOME": folder, "DJANGO_SETTINGS_MODULE": "calibrate.settings"}
        os.environ.pop("DATABASE_URL", None)
        django.setup()
        call_command("migrate", verbosity=0)
        for name in names or samples.FORMATS:
            started, faults, outcomes = time.process_time(), set(), []
            while time.process_time() - started < float(seconds):
                try:
                    outcomes.append(attempt(name, seed := random.getrandbits(48), folder))
                except Exception as error:
                    if (where := traceback.extract_tb(error.__traceback__)[-1][:2]) not in faults:
                        faults.add(where)
                        print(name, "seed", seed, "".join(traceback.format_exception(error, limit=-4)), flush=True)
            print(f"{name}: {len(outcomes)} files, {sum(outcomes)} accepted, {len(faults)} faults", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
