"""Real servers on loopback, for tests and benchmarks. Each is started on entry and stopped on exit."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psycopg


class Missing(Exception):
    """A program is not installed."""


def program(*names, folders=()):
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    raise Missing(f"{names[0]} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Timed out waiting for {what}")
        time.sleep(0.05)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url).is_success
    return False


@contextmanager
def open_folder():
    """A temporary folder that other users can enter."""
    with tempfile.TemporaryDirectory(prefix="calibrate-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


class Postgres:
    def __init__(self, parent=None):
        self.parent = parent

    def __enter__(self):
        self.bin = Path(program("pg_ctl", folders=sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1])).parent
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="calibrate-postgres-", dir=self.parent)), free_port()
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync")
        self.control("start")
        return self

    def _run(self, name, *arguments):
        command = [self.bin / name, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def control(self, action, mode="fast"):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "-w", "-m", mode, "-l", self.folder / "log", "-o", options, action)

    def new_database(self):
        server, name = f"postgres://postgres@127.0.0.1:{self.port}", f"db_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def __exit__(self, *_):
        self.control("stop", "immediate")
        shutil.rmtree(self.folder)


@contextmanager
def running(command, **options):
    process = subprocess.Popen(command, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(20)
        finally:
            process.kill()


@contextmanager
def redis(port=None):
    """Yields its URL. It keeps nothing when it stops."""
    port = port or free_port()
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with running(command, stdout=subprocess.DEVNULL):
        wait_until(lambda: listening(port), "Redis")
        yield f"redis://127.0.0.1:{port}/0"


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )


def descendants(pid):
    """The ids of all processes under this one, on Linux."""
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):  # A thread can end while this reads.
            children += map(int, listing.read_text().split())
    return children + [pid for child in children for pid in descendants(child)]


def command_line(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text()
    return ""


_SEED = """
from annotations import models, projects
from calibrate.management.base import prepare_database
prepare_database()
models.Project.objects.filter(pk=projects.find_or_create("{slug}")[0].pk).update(seed="fixed")
"""
_MAKE_TOKENS = """
from annotations import accounts, projects
for n in range({count}):
    project, user = projects.find("{slug}"), accounts.user_for(f"annotator-{{n}}@example.com")
    accounts.join(project, user, "annotator")
    print(accounts.issue_token(project, user, "annotator"))
"""


class Install:
    """Calibrate as a user runs it: separate processes, on a data folder of their own."""

    def __init__(self, folder, command=(sys.executable, "-m", "calibrate"), **variables):
        self.folder, self.command = Path(folder), list(command)
        inherited = {k: v for k, v in os.environ.items() if k != "DATABASE_URL" and not k.startswith("DJANGO_")}
        self.environment = inherited | {"CALIBRATE_HOME": str(self.folder / "home")} | variables
        self.log = self.folder / "server.log"

    def attempt(self, *arguments):
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(command, env=self.environment, cwd=self.folder, capture_output=True, text=True)

    def run(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    @contextmanager
    def started(self, *arguments):
        command = [*self.command, *map(str, arguments)]
        with (
            self.log.open("a") as log,
            running(command, env=self.environment, cwd=self.folder, stdout=log, stderr=log) as process,
        ):
            yield process

    @contextmanager
    def serving(self, *options, port=None):
        """Yields the server's URL."""
        port = port or free_port()
        with self.started("serve", "--port", port, *options) as self.process:
            self.url = f"http://127.0.0.1:{port}"
            wait_until(lambda: listening(port) or self.process.poll() is not None, "the server")
            assert self.process.poll() is None, self.log.read_text()
            assert httpx.get(f"{self.url}/healthz", timeout=60).status_code == 200
            yield self.url

    @property
    def first_account_link(self):
        return re.findall(r"http\S+/join/\S+", self.log.read_text())[-1]

    def seed(self, slug):
        """Fixes the order of the project's queue, making the project if need be. Call it before importing."""
        self.run("shell", "-v0", "-c", _SEED.format(slug=slug))

    def annotator_tokens(self, slug, count):
        return self.run("shell", "-v0", "-c", _MAKE_TOKENS.format(slug=slug, count=count)).split()

    def client(self, token):
        return httpx.Client(base_url=f"{self.url}/api/v1", headers={"Authorization": f"Bearer {token}"}, timeout=120)
