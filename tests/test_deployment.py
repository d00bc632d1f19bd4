"""Two machines' worth of servers and workers that share only PostgreSQL and Redis, behind the shipped proxy file."""

import json
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests import data, pages, services
from tests.conftest import started

NGINX = Path(__file__).resolve().parents[1] / "deploy/nginx.conf"


@contextmanager
def proxy(folder, port, upstreams):
    nginx, openssl = services.program("nginx", folders=["/usr/sbin"]), services.program("openssl")
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run([openssl, *certificate.split()], cwd=folder, check=True, capture_output=True)
    site = NGINX.read_text().replace("/tls", str(folder)).replace("listen 443", f"listen 127.0.0.1:{port}")
    site = site.replace("server web:8000;", " ".join(f"server 127.0.0.1:{upstream};" for upstream in upstreams))
    scratch = " ".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    settings = f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}} http {{ {scratch} {site} }}"
    (folder / "nginx.conf").write_text(settings)
    with services.running([nginx, "-e", "stderr", "-c", folder / "nginx.conf"]):
        services.wait_until(lambda: services.listening(port), "nginx")
        yield


def test_two_servers_behind_an_https_proxy(request, team_install, browser, tmp_path):
    port, upstreams = services.free_port(), [services.free_port(), services.free_port()]
    url, shared = (
        f"https://127.0.0.1:{port}",
        {key: team_install.environment[key] for key in ("DATABASE_URL", "REDIS_URL")},
    )
    started(request, proxy(tmp_path, port, upstreams))
    machines = []
    with ExitStack() as stack:
        for upstream in upstreams:
            (tmp_path / str(upstream)).mkdir()
            machine = services.Install(
                tmp_path / str(upstream), **shared, CALIBRATE_URL=url, SECRET_KEY="0123456789" * 6
            )
            stack.enter_context(machine.serving(port=upstream))
            machines.append(machine)
        lead = pages.join(browser, machines[0].first_account_link, "lead", ignore_https_errors=True)
        lead.goto(f"{url}/new")
        lead.get_by_label("Name").fill("p")
        lead.keyboard.press("Enter")
        lead.get_by_role("link", name="Import items").click()
        rows = data.write_jsonl(tmp_path / "rows.jsonl", data.pairs(6) + data.both_orders(6))
        lead.locator("input[type=file]").set_input_files(rows)
        lead.get_by_role("button", name="Import").click()
        expect(lead.get_by_text("6 items, 12 verdicts")).to_be_visible()
        annotator = pages.join(browser, pages.invitation(lead, f"{url}/p/p", "none"), "one", ignore_https_errors=True)
        for _ in range(6):
            pages.on_screen(annotator)
            annotator.keyboard.press("3")
        expect(annotator.get_by_text("Every item has its labels")).to_be_visible()
        assert all(cookie["secure"] for cookie in annotator.context.cookies())
    assert len(machines[1].run("export", "p").splitlines()) == 6
    assert [path.name for machine in machines for path in (machine.folder / "home").iterdir()] == []


def test_a_public_url_is_all_that_the_deployment_check_needs_and_logs_are_json(tmp_path):
    install = services.Install(tmp_path, CALIBRATE_URL="https://calibrate.example.com")
    assert "no issues" in install.run("check", "--deploy", "--fail-level", "WARNING")
    logged = install.attempt("shell", "-v0", "-c", "import logging; logging.warning('Hello')").stderr
    assert json.loads(logged).items() >= {"levelname": "WARNING", "message": "Hello"}.items()
