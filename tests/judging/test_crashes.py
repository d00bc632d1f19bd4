"""Real processes, killed or interrupted in the middle of a run."""

import json
import signal
import sys
import threading
from contextlib import ExitStack

import pytest

from tests import data, services
from tests.judging.fixtures import judge_file
from tests.judging.servers import KEY, KEY_VARIABLE, prefers_apple

ITEMS, IN_FLIGHT, BEFORE = 40, 6, 31
SHORT_LEASES = """
import datetime, os, django
os.environ["DJANGO_SETTINGS_MODULE"] = "calibrate.settings"
django.setup()
from annotations import leases
from calibrate import cli
leases.WORK_LEASE = datetime.timedelta(seconds=6)
cli.main()
"""
START = "from calibrate.judging import runs; from judges.models import Version; runs.start(Version.objects.get())"
STORED = """
import json
from judges.models import *
votes = sorted(Verdict.objects.values_list("item__key", "order", "value"))
print(json.dumps([votes, Answer.objects.count(), Summary.objects.filter(value="a").count(), Run.objects.first().state]))
"""
EVERY_VOTE = sorted([f"item-{n}", order, "a"] for n in range(ITEMS) for order in ("ab", "ba"))


def prepare(install, mock):
    """The mock answers BEFORE calls, and holds the later ones until the event is set."""
    install.command, install.environment[KEY_VARIABLE] = [sys.executable, "-c", SHORT_LEASES], KEY
    install.run("import", "p", data.write_jsonl(install.folder / "items.jsonl", data.pairs(ITEMS)))
    released = threading.Event()
    mock.script = lambda call: (call.number < BEFORE or released.wait(120)) and prefers_apple(call)
    return judge_file(install.folder, **mock.settings(), concurrency=IN_FLIGHT), released


def shell(install, code):
    return install.run("shell", "--no-imports", "-c", code)


def wait_until_held(mock):
    services.wait_until(lambda: len(mock.calls) == BEFORE + IN_FLIGHT, "the calls to be in flight")


def check_finished(install, mock, repeated):
    services.wait_until(lambda: len(mock.calls) >= 2 * ITEMS + repeated, "the remaining calls")
    stored = services.wait_until(lambda: (s := json.loads(shell(install, STORED)))[-1] == "done" and s, "the run")
    assert stored == [EVERY_VOTE, 2 * ITEMS, ITEMS, "done"]
    twice = sorted(call.user for call in mock.calls if call.repeat)
    assert twice == sorted(call.user for call in mock.calls[BEFORE : BEFORE + repeated])
    assert len(mock.calls) == 2 * ITEMS + repeated


def test_a_killed_workers_run_is_finished_by_the_next_and_never_held_up_other_jobs(install, mock):
    """With --postgres this is one RQ worker; without, the database backend."""
    path, released = prepare(install, mock)
    install.run("judge", "p", path, "--no-run")
    shell(install, START)
    with install.started("worker") as worker:
        wait_until_held(mock)
        other = "from calibrate import jobs; from annotations.models import Project; import time\n"
        other += "job = jobs.start(Project.objects.get(), 'calibrate.routing.refresh.route_job', key='other')\n"
        other += (
            "for _ in range(600):\n job.refresh_from_db(); time.sleep(0.1 * (job.state != 'done'))\nprint(job.state)"
        )
        assert shell(install, other).strip() == "done"
        worker.kill()
    released.set()
    with install.started("worker"):
        check_finished(install, mock, repeated=IN_FLIGHT)


def test_a_worker_that_is_asked_to_stop_keeps_its_calls_and_hands_the_run_on(install, mock):
    path, released = prepare(install, mock)
    install.run("judge", "p", path, "--no-run")
    shell(install, START)
    with install.started("worker") as worker:
        wait_until_held(mock)
        worker.terminate()
        assert json.loads(shell(install, STORED))[1] == BEFORE
        released.set()
        worker.wait(60)
    with install.started("worker"):
        check_finished(install, mock, repeated=0)


def test_one_of_two_rq_workers_takes_over_from_the_other(team_install, mock):
    path, released = prepare(team_install, mock)
    team_install.run("judge", "p", path, "--no-run")
    shell(team_install, START)
    count = "import django_rq, rq; print(rq.Worker.count(django_rq.get_connection()))"
    with ExitStack() as stack:
        first = stack.enter_context(team_install.started("worker"))
        wait_until_held(mock)
        stack.enter_context(team_install.started("worker"))
        services.wait_until(lambda: shell(team_install, count).strip() == "2", "the second worker")
        shell(team_install, START)  # A second delivery, which must wait and not join in.
        assert len(mock.calls) == BEFORE + IN_FLIGHT
        first.kill()
        first.wait()
        released.set()
        check_finished(team_install, mock, repeated=IN_FLIGHT)


@pytest.mark.parametrize(
    ("ending", "repeated"), [(signal.SIGKILL, IN_FLIGHT), (signal.SIGINT, 0)], ids=["kill", "ctrl-c"]
)
def test_the_command_carries_on_after_it_is_ended(install, mock, ending, repeated):
    path, released = prepare(install, mock)
    with install.started("judge", "p", path) as command:
        wait_until_held(mock)
        command.send_signal(ending)
        services.wait_until(lambda: command.poll() or "Pausing" in install.log.read_text(), "the command to hear")
        released.set()
        assert command.wait(60) != 0
    install.run("judge", "p", path)
    check_finished(install, mock, repeated)
    kept = [file.read_bytes() for file in install.folder.rglob("*") if file.is_file()]
    assert kept and not any(KEY.encode() in content for content in kept)
