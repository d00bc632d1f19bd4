"""The real server and worker, in processes of their own."""

import json
import os
import signal
import stat
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import pytest

from tests import data, services

TEAM = 20


def label_everything(install, token):
    """Sends each label twice, as after a time-out. Returns the prompts served."""
    prompts = []
    with install.client(token) as client:
        while task := client.post("/projects/p/next").raise_for_status().json()["task"]:
            prompts.append(task["prompt"])
            value = "first" if task["responses"][0].startswith("Apple") else "second"
            for _ in range(2):
                client.post(f"/tasks/{task['id']}/label", json={"values": {"overall": value}}).raise_for_status()
    return prompts


@pytest.mark.parametrize(
    ("items", "budget", "each", "served"), [(240, "budget=200", 1, 200), (60, "budget=none", 3, 60)]
)
def test_twenty_annotators_at_once(install, items, budget, each, served):
    rows = data.pairs(items) + data.both_orders(items, conflicted=range(0, items, 3))
    install.run("import", "p", data.write_jsonl(install.folder / "rows.jsonl", rows))
    install.run("configure", "p", "overlap=0", f"labels_per_item={each}", budget)
    tokens = install.annotator_tokens("p", TEAM)
    with install.serving("--workers", 2), ThreadPoolExecutor(TEAM) as pool:
        done = list(pool.map(lambda token: label_everything(install, token), tokens))
    assert all(len(set(prompts)) == len(prompts) for prompts in done)
    assert list(Counter(prompt for prompts in done for prompt in prompts).values()) == [each] * served
    report = json.loads(install.run("report", "p", "--json"))["figures"]
    assert next(figure["value"] for figure in report if figure["name"] == "labels") == each * served
    assert [json.loads(line)["label"] for line in install.run("export", "p").splitlines()] == ["a"] * served


def test_postgresql_and_redis_run_the_background_jobs(team_install):
    team_install.run("import", "p", data.write_jsonl(team_install.folder / "rows.jsonl", data.pairs(3)))
    start = "from calibrate import jobs; from annotations import projects; "
    start += "jobs.start(projects.find('p'), 'calibrate.lifecycle.remove_rows')"
    team_install.run("shell", "-c", start)
    with team_install.started("worker"):
        services.wait_until(lambda: "no project 'p'" in team_install.attempt("configure", "p").stderr, "the job")
    assert not (team_install.folder / "home/calibrate.sqlite3").exists()


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process tree from /proc")
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
def test_the_server_starts_beside_a_users_modules_and_leaves_no_child(install, stop):
    install.command = [Path(sys.executable).with_name("calibrate")]
    (install.folder / "judges.py").write_text("raise SystemExit('shadowed')")
    with install.serving() as url:
        assert "Welcome to Calibrate" in httpx.get(install.first_account_link).text
        assert httpx.get(f"{url}/static/base.css").status_code == 200
        assert "Choose another --port" in install.attempt("serve", "--port", url.rsplit(":")[-1]).stderr
        tree = partial(services.descendants, install.process.pid)
        services.wait_until(lambda: any("worker" in services.command_line(pid) for pid in tree()), "the worker")
        children = tree()
        os.kill(install.process.pid, getattr(signal, stop))
        services.wait_until(lambda: not any(map(alive, children)), "the children to end")
    assert "shadowed" not in install.log.read_text()
    assert stat.S_IMODE((install.folder / "home/secret_key").stat().st_mode) == 0o600


def test_bad_input_gets_one_clear_message(install):
    token = install.run("token", "lead@example.com", "--project", "p", "--role", "lead")
    assert token.count("\n") == 1
    for arguments, advice in [
        (["report", "q"], "no project 'q'"),
        (["configure", "p", "budget="], "put quotes around a dollar sign"),
        (["configure", "p", "colour=red"], "The settings are"),
        (["token", "nobody", "--project", "p"], "not an email address"),
    ]:
        done = install.attempt(*arguments)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
        assert advice in done.stderr


def test_start_up_is_light_and_the_migrations_are_complete(install):
    heavy = "{'numpy', 'scipy', 'polars', 'sklearn', 'openai', 'anthropic'}"
    assert (
        install.run("shell", "-v0", "-c", f"import sys, calibrate.urls; print({heavy} & set(sys.modules))") == "set()\n"
    )
    assert install.run("makemigrations", "--check", "--dry-run") == "No changes detected\n"
