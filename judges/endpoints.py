"""The administrator's endpoints, and which projects may use them. No page or API call reaches `define`."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from django.db import transaction
from django.db.models import Q, QuerySet

from annotations.errors import InputError, quoted
from annotations.models import Project
from judges.models import Endpoint, Version

ADDRESS = ("provider", "base_url", "region", "cloud_project", "api_version")
SETTINGS = (*ADDRESS, "api_key_env", "concurrency", "timeout")
MAX_CONCURRENCY = 256
_COMPATIBLE = {"vllm", "ollama", "llama.cpp", "llamacpp", "openai-compatible", "openai_compatible"}
_NEEDS = {"azure": ("base_url",), "bedrock": ("region",), "vertex": ("region", "cloud_project")}


def allowed(project: Project) -> QuerySet[Endpoint]:
    return Endpoint.objects.filter(Q(all_projects=True) | Q(projects=project)).distinct()


def find(project: Project, name: str) -> Endpoint:
    endpoints = {endpoint.name: endpoint for endpoint in allowed(project)}
    if name not in endpoints:
        raise InputError(
            f"This project has no endpoint {quoted(name)}. It can use: {', '.join(endpoints) or 'none yet'}. "
            "The server's administrator adds one with `calibrate endpoint`."
        )
    return endpoints[name]


def define(name: str, projects: Sequence[Project] = (), **settings: Any) -> Endpoint:
    """Adds an endpoint or changes the given settings of one, and lets the projects use it."""
    if not re.fullmatch(r"\w[\w.-]{0,199}", name):
        raise InputError(f"{quoted(name)} cannot name an endpoint. Use letters, digits, dots, hyphens and underscores.")
    with transaction.atomic():
        endpoint = Endpoint.objects.filter(name=name).first() or Endpoint(name=name)
        for key, value in settings.items():
            setattr(endpoint, key, value.strip() if isinstance(value, str) else value)
        _check(endpoint)
        endpoint.save()
        endpoint.projects.add(*projects)
    return endpoint


def _check(endpoint: Endpoint) -> None:
    """Neither the URL nor the variable is ever repeated in a message, since a key may have been typed there."""
    endpoint.provider = endpoint.provider.lower()
    if endpoint.provider in _COMPATIBLE:
        if not endpoint.base_url:
            raise InputError(f"The provider {endpoint.provider} needs a base_url, such as http://localhost:8000/v1.")
        endpoint.provider = Endpoint.Provider.OPENAI
    if endpoint.provider not in Endpoint.Provider.values:
        raise InputError(
            f"{quoted(endpoint.provider)} is not a provider. Use {', '.join(Endpoint.Provider.values)}; "
            "for vLLM, Ollama or llama.cpp, use openai with a base_url."
        )
    for setting in _NEEDS.get(endpoint.provider, ()):
        if not getattr(endpoint, setting):
            raise InputError(f"The provider {endpoint.provider} needs a {setting}.")
    if endpoint.base_url and not _is_plain_url(endpoint.base_url):
        raise InputError(
            "base_url must be an http:// or https:// address with no password or query, such as "
            "http://localhost:8000/v1. A key belongs in the environment variable that api_key_env names."
        )
    if not re.fullmatch(r"([A-Z_][A-Z0-9_]{0,99}|[a-z_]{1,40})?", endpoint.api_key_env):
        raise InputError("api_key_env is the name of an environment variable, such as OPENAI_API_KEY, never the key.")
    for setting in ("region", "cloud_project", "api_version"):
        if not re.fullmatch(r"[\w.:-]{0,100}", getattr(endpoint, setting), re.ASCII):
            raise InputError(f"{setting} can hold only letters, digits, dots and hyphens.")
    if not 1 <= endpoint.concurrency <= MAX_CONCURRENCY:
        raise InputError(f"concurrency must be from 1 to {MAX_CONCURRENCY}.")
    if not 0 < endpoint.timeout <= 3600:
        raise InputError("timeout must be a number of seconds above 0, and at most 3600.")


def _is_plain_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        addressed = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        return False
    return bool(addressed) and text.isprintable() and not re.search(r"[?# ]", text) and "@" not in url.netloc


def remove(name: str) -> None:
    """An endpoint that versions were pinned to stays as their record, and no project can use it."""
    endpoint = Endpoint.objects.filter(name=name).first()
    if endpoint is None:
        raise InputError(f"There is no endpoint {quoted(name)}. `calibrate endpoint` lists them.")
    if Version.objects.filter(endpoint=endpoint).exists():
        define(name, all_projects=False).projects.clear()
    else:
        endpoint.delete()
