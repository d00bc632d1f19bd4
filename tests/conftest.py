from contextlib import ExitStack
from random import Random

import pytest
from django.test import Client
from hypothesis import HealthCheck, settings

from annotations import accounts, queue
from annotations.models import projects
from tests import data, services

settings.register_profile(
    "quick", max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def started(request, service):
    """Enters a service for as long as the requesting fixture lives; skips if its program is missing."""
    stack = ExitStack()
    request.addfinalizer(stack.close)
    try:
        return stack.enter_context(service)
    except services.Missing as missing:
        (pytest.fail if request.config.getoption("require_services") else pytest.skip)(str(missing))


@pytest.fixture(autouse=True)
def quick_passwords(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture(autouse=True)
def same_luck(monkeypatch):
    """Fixes projects' seeds and the shuffling of sides, in this process. For others, see `Install.seed`."""
    seeds = Random(0)
    monkeypatch.setattr(projects, "token_hex", lambda size: seeds.randbytes(size).hex())
    monkeypatch.setattr(queue, "_random", Random(0))


@pytest.fixture(scope="session")
def postgres(request):
    return started(request, services.Postgres())


@pytest.fixture(scope="module")
def browser(request):
    return started(request, services.chromium())


@pytest.fixture
def team_install(request, tmp_path, postgres):
    """On PostgreSQL and Redis."""
    return services.Install(
        tmp_path, DATABASE_URL=postgres.new_database(), REDIS_URL=started(request, services.redis())
    )


@pytest.fixture
def install(request, tmp_path):
    """On SQLite or, with --postgres, on PostgreSQL and Redis."""
    return (
        request.getfixturevalue("team_install") if request.config.getoption("postgres") else services.Install(tmp_path)
    )


@pytest.fixture
def signed_in(db):
    def client_for(project, name="lead", role="lead"):
        client = Client()
        client.force_login(data.member(project, name, role))
        return client

    return client_for


@pytest.fixture
def api(db):
    def client_for(project, name="lead", role="lead"):
        token = accounts.issue_token(project, data.member(project, name, role), role)
        return Client(headers={"Authorization": f"Bearer {token}"})

    return client_for
