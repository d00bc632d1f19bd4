"""Whatever dies or fills up, nothing acknowledged is lost, and unfinished work ends by itself."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice

import httpx
import pytest

from calibrate import jobs
from tests import data, services
from tests.conftest import started
from tests.judging import servers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and tmpfs")

STORED = """
import json
from annotations.models import Intake, Item, Label
from calibrate.models.jobs import Job
from calibrate.models.routing import Fit
from judges.models import Verdict
print(json.dumps({
    "labels": list(Label.stored.values_list("item__key", flat=True)),
    "imported": Item.stored.filter(batch__project__slug="big").count(),
    "importing": Job.objects.filter(project__slug="big", lease_until__isnull=False).exists(),
    "attempts": max([0, *Job.objects.filter(handler__contains="upload").values_list("attempts", flat=True)]),
    "fitted": Fit.objects.exists(),
    "unrouted": Intake.objects.exclude(state="routed").count(),
    "verdicts": Verdict.stored.filter(judge__project__slug="judged").count(),
}))
"""
UPLOAD_AND_KILL = """
import os, signal, time
from django.core.files import File
from annotations import accounts, projects
from calibrate.files import outcome, uploads
project = projects.find_or_create("big")[0]
upload = uploads.store(project, [File(open("big.jsonl", "rb"))])
uploads.start(project, upload, outcome.Options(), accounts.user_for("lead@example.com"), dict())
while not project.intakes.exists():
    time.sleep(0.005)
os.kill({worker}, signal.SIGKILL)
"""


def stored(install):
    return json.loads(install.run("shell", "-v0", "-c", STORED))


def persist(client, path, **options):
    """Repeats a call until it is acknowledged, as the labelling page does."""
    for _ in range(2000):
        with suppress(httpx.TransportError):
            reply = client.post(path, **options)
            if reply.status_code != 503:
                return reply.raise_for_status().json()
        time.sleep(0.25)
    raise TimeoutError(path)


def label_until(install, token, stop):
    acknowledged = []
    with install.client(token) as client:
        while not stop.wait(0.5) and (task := persist(client, "/projects/p/next")["task"]):
            body = {"values": {"overall": "tie"}, "next": len(acknowledged) % 2 == 0}
            persist(client, f"/tasks/{task['id']}/label", json=body)
            acknowledged.append("item-" + re.search(r"\d+", task["prompt"])[0])
    return acknowledged


def processes(install, role):
    def found():
        return [pid for pid in services.descendants(install.process.pid) if role in services.command_line(pid)]

    return services.wait_until(found, role)


def kill(install, role):
    for pid in processes(install, role):
        with suppress(ProcessLookupError):  # The last fault may have just ended it.
            os.kill(pid, signal.SIGKILL)


def test_twenty_kills_under_fifty_annotators(request, tmp_path):
    install, port, stop = services.Install(tmp_path), services.free_port(), threading.Event()
    server, cache = (started(request, ExitStack()) for _ in range(2))
    faults = [lambda: kill(install, "spawn_main"), lambda: kill(install, "\0worker\0")]
    if request.config.getoption("postgres"):
        postgres, redis_port = started(request, services.Postgres()), services.free_port()
        install.environment["DATABASE_URL"] = postgres.new_database()
        install.environment["REDIS_URL"] = cache.enter_context(services.redis(redis_port))
        faults.append(lambda: postgres.control("restart", "immediate"))
        faults.append(lambda: (cache.close(), cache.enter_context(services.redis(redis_port))))

    def kill_everything():
        install.process.kill()
        server.close()
        services.wait_until(lambda: not services.listening(port), "the port")
        server.enter_context(install.serving(port=port))

    mock = started(request, servers.Mock(lambda call: (time.sleep(0.2), servers.prefers_apple(call))[1]))
    install.environment[servers.KEY_VARIABLE] = servers.KEY
    for slug, rows in (("p", data.pairs(4000) + data.both_orders(4000, range(900))), ("judged", data.pairs(200))):
        install.run("import", slug, data.write_jsonl(tmp_path / "rows.jsonl", rows))
    install.run("configure", "p", "overlap=0")
    endpoint = [f"--{key.replace('_', '-')}={value}" for key, value in mock.settings().items()]
    install.run("endpoint", "mock", *endpoint, "--project=judged")
    lead = install.run("token", "lead@example.com", "--project", "judged", "--role", "lead").strip()
    tokens = install.annotator_tokens("p", 50)
    data.write_jsonl(tmp_path / "big.jsonl", data.pairs(30_000) + data.both_orders(30_000))

    server.enter_context(install.serving(port=port))
    persist(install.client(lead), "/projects/judged/judges", json={"name": "j", "endpoint": "mock", "model": "mock-1"})
    persist(install.client(lead), "/projects/judged/runs", json={"judge": "j"})
    # The first kill comes as the import starts to write, however fast the machine.
    install.run("shell", "-c", UPLOAD_AND_KILL.format(worker=processes(install, "\0worker\0")[0]))
    with ThreadPoolExecutor(len(tokens)) as pool:
        work = [pool.submit(label_until, install, token, stop) for token in tokens]
        try:
            for fault in islice(cycle([*faults, kill_everything]), 20):
                time.sleep(1)
                services.wait_until(lambda: services.answers(f"{install.url}/healthz"), "the server")
                time.sleep(1)
                fault()
        finally:
            stop.set()
    acknowledged = [key for future in work for key in future.result()]

    def settled():
        found = stored(install)
        return (found["importing"], found["unrouted"], found["verdicts"]) == (False, 0, 400) and found

    assert len(acknowledged) >= len(tokens)
    found = services.wait_until(lambda: time.sleep(2) or settled(), "the import and the run", 400)
    assert sorted(found["labels"]) == sorted(acknowledged)
    assert found["attempts"] > 1
    # An import that keeps dying is given up, and rolled back.
    assert found["imported"] == (30_000 if found["attempts"] <= jobs.MAX_ATTEMPTS else 0)
    assert len(set(acknowledged)) == len(acknowledged)


@contextmanager
def small_disk(folder):
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=150m", "tmpfs", folder], capture_output=True).returncode:
        raise services.Missing("mounting a small disk needs root")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "-l", folder], check=True)


def test_a_full_disk_gives_a_clear_message_and_loses_nothing(request, tmp_path):
    # PostgreSQL's user must be able to reach it, which rules out the test's own folder.
    disk = started(request, small_disk(started(request, services.open_folder()) / "disk"))
    install = services.Install(tmp_path, CALIBRATE_HOME=str(disk / "home"))
    if request.config.getoption("postgres"):
        install.environment["DATABASE_URL"] = started(request, services.Postgres(disk)).new_database()
    install.run("import", "p", data.write_jsonl(tmp_path / "rows.jsonl", data.pairs(2000)))
    (token,), acknowledged, tie = install.annotator_tokens("p", 1), 5, {"values": {"overall": "tie"}}
    with install.serving(), install.client(token) as client:
        for _ in range(acknowledged):
            persist(client, f"/tasks/{persist(client, '/projects/p/next')['task']['id']}/label", json=tie)
        task = persist(client, "/projects/p/next")["task"]
        with suppress(OSError):
            (disk / "ballast").write_bytes(bytes(150 * 2**20))
        while (reply := client.post(f"/tasks/{task['id']}/label", json=tie)).is_success:
            acknowledged += 1
            if not (reply := client.post("/projects/p/next")).is_success:
                break
            task = reply.json()["task"]
        assert (reply.status_code, "disk is full" in reply.json()["error"]) == (507, True)
        (disk / "ballast").unlink()
        persist(client, f"/tasks/{persist(client, '/projects/p/next')['task']['id']}/label", json=tie)
    assert len(stored(install)["labels"]) == acknowledged + 1


def test_labelling_sees_no_error_during_an_import_a_refit_and_a_backup(install):
    rows = data.pairs(3000) + data.both_orders(3000, range(900)) + [data.label(n, "a") for n in range(0, 3000, 30)]
    install.run("import", "p", data.write_jsonl(install.folder / "rows.jsonl", rows), "--labels-random")
    big = data.write_jsonl(install.folder / "big.jsonl", data.pairs(20_000) + data.both_orders(20_000))
    (token,), labelled = install.annotator_tokens("p", 1), 0
    with install.serving(), install.client(token) as client, ThreadPoolExecutor() as pool:
        commands = [("import", "p", big, "--batch", "new"), ("configure", "p", "audit_share=0.4"), ("backup", "copy")]
        running = [pool.submit(install.run, *command) for command in commands]
        while not all(future.done() for future in running):
            task = client.post("/projects/p/next").raise_for_status().json()["task"]
            client.post(f"/tasks/{task['id']}/label", json={"values": {"overall": "tie"}}).raise_for_status()
            labelled += 1
            time.sleep(0.05)
        assert "20,000 items" in [future.result() for future in running][0]  # noqa: RUF015
    found = stored(install)
    assert (len(found["labels"]), found["fitted"]) == (100 + labelled, True)
