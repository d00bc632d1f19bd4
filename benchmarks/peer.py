"""Label Studio Community and Calibrate behind one interface, so that each measurement is written once."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx

from annotations.scales import PAIR
from tests import services

WEB_WORKERS = 2
EMAIL, PASSWORD = "annotator-0@example.com", "correct horse 9"
Rows = list[dict[str, Any]]


class Calibrate:
    item_on_screen = "#stage"
    keys = ("1",)

    def __init__(self, folder: Path, database: str | None, environment: Path) -> None:
        self.name = f"Calibrate, {'PostgreSQL' if database else 'SQLite'}"
        variables = {"PYTHONPATH": ""} | ({"DATABASE_URL": database} if database else {})
        self.install = services.Install(folder, [environment / "bin/calibrate"], **variables)
        self.port, self.database = services.free_port(), database
        self.url = f"http://127.0.0.1:{self.port}"

    def first_start(self) -> None:
        with self.install.started("serve", "--port", self.port, "--workers", WEB_WORKERS):
            services.wait_until(lambda: services.answers(f"{self.url}/sign-in"), "Calibrate")
            self.ready = time.perf_counter()

    @contextmanager
    def serving(self) -> Iterator[int]:
        with self.install.serving("--workers", WEB_WORKERS, port=self.port):
            yield self.install.process.pid

    def prepare(self, slug: str, rows: Rows, people: int) -> Any:
        """Makes an empty project and its people, and returns the import to be timed."""
        lead = self.install.run("token", EMAIL, "--project", slug, "--role", "lead").strip()
        self.install.run("configure", slug, "overlap=0")
        self.slug, self.lead = slug, self.install.client(lead)
        self.people = [self.install.client(token) for token in self.install.annotator_tokens(slug, people)]
        body = "".join(json.dumps(row) + "\n" for row in rows).encode()
        files = {"files": ("rows.jsonl", body)}
        return lambda: self.lead.post(f"/projects/{slug}/import", files=files, timeout=None).raise_for_status()

    def next(self, person: httpx.Client) -> Any:
        return person.post(f"/projects/{self.slug}/next").raise_for_status().json()["task"]["id"]

    def step(self, person: httpx.Client, task: Any) -> Any:
        body = {"values": {"overall": "first"}, "next": True}
        return person.post(f"/tasks/{task}/label", json=body).raise_for_status().json()["task"]["id"]

    def export(self) -> int:
        return self.lead.get(f"/projects/{self.slug}/export").raise_for_status().content.count(b"\n")

    labelled = export

    def sign_in(self, page: Any) -> None:
        link = self.install.run("password", EMAIL).strip()
        page.goto(self.url + urlsplit(link).path)
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button").click()
        page.wait_for_url(f"{self.url}/")

    def open_labelling(self, page: Any) -> None:
        page.goto(f"{self.url}/p/{self.slug}/label")


_CONFIG = """<View><Text name="prompt" value="$prompt"/><Text name="a" value="$response_a"/>
<Text name="b" value="$response_b"/><Choices name="overall" toName="prompt">
<Choice value="a"/><Choice value="tie"/><Choice value="b"/></Choices></View>"""
_WRAPPER = """
from core.wsgi import application as inner

def application(environ, respond):
    if environ["PATH_INFO"].startswith("/heidi-tips"):  # This view calls GitHub, and has no switch.
        respond("404 Not Found", [])
        return [b""]
    return inner(environ, respond)
"""
_PEOPLE = """
import django; django.setup()
from organizations.models import Organization
from rest_framework.authtoken.models import Token
from users.models import User
organization = Organization.objects.get()
for n in range({people}):
    email = f"annotator-{{n}}@example.com"
    user = User.objects.filter(email=email).first() or User.objects.create_user(email, "{password}")
    organization.add_user(user)
    User.objects.filter(pk=user.pk).update(active_organization=organization)
    print("TOKEN", Token.objects.get_or_create(user=user)[0].key)
"""


def _choice(value: str) -> Rows:
    return [{"from_name": "overall", "to_name": "prompt", "type": "choices", "value": {"choices": [value]}}]


class LabelStudio:
    """On loopback, with its analytics, error reports and update checks off."""

    name = "Label Studio"
    item_on_screen = ".lsf-main-view"
    keys = ("3", "Control+Enter")

    def __init__(self, folder: Path, database: str, environment: Path) -> None:
        self.folder, self.bin, self.port = folder, environment / "bin", services.free_port()
        self.url, address = f"http://127.0.0.1:{self.port}", urlsplit(database)
        self.database = database
        (package,) = environment.glob("lib/*/site-packages/label_studio")
        (folder / "wrapper.py").write_text(_WRAPPER)
        self.variables = os.environ | {
            **dict.fromkeys(("COLLECT_ANALYTICS", "LATEST_VERSION_CHECK"), "false"),
            **dict.fromkeys(("SENTRY_DSN", "FRONTEND_SENTRY_DSN"), ""),
            **dict.fromkeys(("FEATURE_FLAGS_OFFLINE", "LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN"), "true"),
            "DJANGO_DB": "default",
            "POSTGRE_HOST": "127.0.0.1",
            "POSTGRE_PORT": str(address.port),
            "POSTGRE_USER": "postgres",
            "POSTGRE_NAME": address.path[1:],
            "LABEL_STUDIO_BASE_DATA_DIR": str(folder),
            "DJANGO_SETTINGS_MODULE": "label_studio.core.settings.label_studio",
            "PYTHONPATH": f"{folder}{os.pathsep}{package}",
        }

    @contextmanager
    def _running(self, program: str, *arguments: Any) -> Iterator[int]:
        command = [self.bin / program, *map(str, arguments)]
        with (
            (self.folder / "server.log").open("a") as log,
            services.running(command, env=self.variables, cwd=self.folder, stdout=log, stderr=log) as process,
        ):
            services.wait_until(lambda: services.answers(f"{self.url}/user/login/"), "Label Studio", 900)
            yield process.pid

    def first_start(self) -> None:
        options = ["--internal-host", "127.0.0.1", "-p", self.port, "--no-browser"]
        with self._running("label-studio", "start", *options, "--username", EMAIL, "--password", PASSWORD):
            self.ready = time.perf_counter()

    def serving(self) -> Any:
        options = ["-w", WEB_WORKERS, "-b", f"127.0.0.1:{self.port}", "-t", 1800]
        return self._running("gunicorn", *options, "wrapper:application")

    def prepare(self, slug: str, rows: Rows, people: int) -> Any:
        script = [self.bin / "python", "-c", _PEOPLE.format(people=people, password=PASSWORD)]
        printed = subprocess.run(script, env=self.variables, check=True, capture_output=True, text=True).stdout
        tokens = [line.split()[1] for line in printed.splitlines() if line.startswith("TOKEN")]
        self.people = [
            httpx.Client(base_url=f"{self.url}/api", headers={"Authorization": f"Token {token}"}, timeout=None)
            for token in tokens
        ]
        self.lead = self.people[0]
        settings = {"title": slug, "label_config": _CONFIG, "sampling": "Uncertainty sampling"}
        self.project = self.lead.post("/projects/", json=settings).raise_for_status().json()["id"]
        tasks = [_task(list(group)) for _, group in groupby(rows, lambda row: row.get("id", row.get("item_id")))]
        bodies = [json.dumps(tasks[start : start + 10_000]) for start in range(0, len(tasks), 10_000)]

        def run() -> None:
            for body in bodies:
                headers = {"Content-Type": "application/json"}
                self.lead.post(f"/projects/{self.project}/import", content=body, headers=headers).raise_for_status()
            self.lead.patch(f"/projects/{self.project}/", json={"model_version": "judge"}).raise_for_status()

        return run

    def next(self, person: httpx.Client) -> Any:
        return person.post(f"/dm/actions?id=next_task&project={self.project}", json={}).raise_for_status().json()["id"]

    def step(self, person: httpx.Client, task: Any) -> Any:
        person.post(f"/tasks/{task}/annotations/", json={"result": _choice("a")}).raise_for_status()
        return self.next(person)

    def labelled(self) -> int:
        return self.lead.get(f"/projects/{self.project}/").raise_for_status().json()["total_annotations_number"]

    def export(self) -> int:
        return len(self.lead.get(f"/projects/{self.project}/export?exportType=JSON").raise_for_status().json())

    def sign_in(self, page: Any) -> None:
        page.goto(f"{self.url}/user/login/")
        page.fill("[name=email]", EMAIL)
        page.fill("[name=password]", PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url(lambda url: "login" not in url)

    def open_labelling(self, page: Any) -> None:
        """Opening the stream by its address would bypass sampling."""
        page.goto(f"{self.url}/projects/{self.project}/data")
        page.get_by_text("Label All Tasks").click()


def _task(rows: Rows) -> dict[str, Any]:
    """An item with its verdicts as one prediction, whose score is their agreement."""
    item, verdicts = rows[0], [row["verdict"] for row in rows if "verdict" in row]
    commonest = max(PAIR.values, key=verdicts.count)
    prediction = {"model_version": "judge", "score": verdicts.count(commonest) / len(verdicts)}
    return {
        "data": {field: item[field] for field in ("prompt", "response_a", "response_b")},
        "predictions": [prediction | {"result": _choice(commonest)}],
        "annotations": [{"result": _choice(row["label"])} for row in rows if "label" in row],
    }
