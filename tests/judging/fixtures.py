"""Import `mock` and `llama` into a conftest to use them."""

import json

import pytest

from calibrate.judging import runs
from judges import endpoints, versions
from judges.providers import client
from tests.conftest import started
from tests.judging import servers


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.setenv(servers.KEY_VARIABLE, servers.KEY)
    monkeypatch.setattr(client, "FIRST_DELAY", 0.01)
    with servers.Mock() as server:
        yield server


@pytest.fixture(scope="session")
def llama(request):
    if not all((servers.LLAMA / part).exists() for part in ("judge.gguf", "env/bin/llama-server")):
        pytest.skip("llama-server or its model has not been downloaded: see .ci/setup/llama.sh")
    return started(request, servers.llama())


def define(project, mock, name="judge", provider="openai", endpoint=None, **draft):
    """A version on the mock. `endpoint` holds further settings of its endpoint, which is named after the provider."""
    endpoints.define(provider, [project], **mock.settings(provider) | (endpoint or {}))
    project.refresh_from_db()
    given = {"name": name, "endpoint": provider, "model": "mock-1"} | draft
    return versions.save(project, versions.draft_from(given))[0]


def run(version, **options):
    """Runs it to the end in this process."""
    return runs.perform(runs.create(version, **options))


def _toml(value):
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key} = {_toml(inner)}' for key, inner in value.items())}}}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def judge_file(folder, **given):
    settings = {"name": "judge", "model": "mock-1"} | given
    path = folder / "judge.toml"
    path.write_text("".join(f"{key} = {_toml(value)}\n" for key, value in settings.items()))
    return path
