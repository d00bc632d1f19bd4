"""What ships, installed into a clean environment and run from an empty folder."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests import data, services
from tests.conftest import started

ROOT = Path(__file__).resolve().parents[1]


@contextmanager
def uv():
    path = services.program("uv")
    yield lambda *arguments: subprocess.run([path, "--quiet", *map(str, arguments)], cwd=ROOT, check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_main_job(request, tmp_path, source):
    run, environment, empty = started(request, uv()), tmp_path / "environment", tmp_path / "empty"
    if source == "wheel":
        run("build", "--out-dir", tmp_path)
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists() and shutil.which("git"):
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git clone")
    run("venv", environment)
    run("pip", "install", "--no-config", "--python", environment, package)
    empty.mkdir()
    install = services.Install(empty, [environment / "bin/calibrate"], PYTHONPATH="")

    install.run("import", "p", data.write_jsonl(tmp_path / "rows.jsonl", data.pairs(4) + data.both_orders(4)))
    token = install.run("token", "lead@example.com", "--project", "p", "--role", "lead").strip()
    with install.serving("--demo") as url, install.client(token) as client:
        assert "Welcome to Calibrate" in httpx.get(install.first_account_link).text
        assert httpx.get(f"{url}/static/labelling.js").status_code == 200
        while task := client.post("/projects/p/next").json()["task"]:
            client.post(f"/tasks/{task['id']}/label", json={"values": {"overall": "tie"}}).raise_for_status()
        report = client.get("/projects/p/report").json()
    assert report == json.loads(install.run("report", "p", "--json"))
    assert next(figure["value"] for figure in report["figures"] if figure["name"] == "accuracy") == 0
    assert len(install.run("export", "p").splitlines()) == 4
    shutil.rmtree(environment)
