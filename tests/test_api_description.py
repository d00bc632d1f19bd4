"""The API, driven from its own OpenAPI description."""

import subprocess
import sys
from pathlib import Path

from tests import data


def test_no_call_answers_with_a_server_error(install):
    labels = [data.label(n, "a" if n % 3 else "b", who) for n in range(30) for who in "xy"]
    rows = data.pairs(40) + data.both_orders(40, conflicted=range(8)) + labels
    install.run("import", "p", data.write_jsonl(install.folder / "rows.jsonl", rows))
    token = install.run("token", "lead@example.com", "--project", "p", "--role", "lead").strip()
    install.run("gold", "freeze", "p", "v1")
    with install.serving() as url:
        task = install.client(token).post("/projects/p/next").json()["task"]["id"]
        real = f'[parameters]\n"path.project" = "p"\n"path.task" = "{task}"\n"path.name" = "v1"\n'
        (install.folder / "schemathesis.toml").write_text(real)
        command = [Path(sys.executable).with_name("st"), "run", f"{url}/api/v1/openapi.json", "--seed=1", "--no-shrink"]
        command += ["--checks=not_a_server_error", "--phases=coverage,fuzzing", "--max-examples=20"]
        command += ["--request-timeout=120", "--header", f"Authorization: Bearer {token}"]
        done = subprocess.run(command, cwd=install.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + install.log.read_text()[-6000:]
    assert "Traceback" not in install.log.read_text()
