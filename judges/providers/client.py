"""What all providers share: keys, backing off, and telling one call's failure from a fault that stops a run."""

import os
import random
import re
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from importlib import import_module
from typing import Any, Self

import msgspec

from judges.models import Endpoint
from judges.prices import Usage
from judges.providers.calls import Completion, ProviderError, Request

FIRST_DELAY = 0.5
MAX_DELAY = 300
TRIES = {"limited": 10, "fault": 3, "adapted": 3}

_NO_KEY = "none"
"""Given no key at all, an SDK would look for one in the environment."""
_TOO_LONG = re.compile(r"context.(length|size|window|limit)|(prompt|input) is too long|maximum model length")
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt|content filtering")
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance")
_BAD_SETTING = re.compile(r"model|api.key|temperature|max_(completion_)?tokens|effort|response_format|output_config")
_SMALLEST_WINDOW = 2000


def key_of(endpoint: Endpoint) -> str | None:
    """None stands for the machine's cloud credentials, which never go to a `base_url`."""
    if not (variable := endpoint.key_variable):
        return _NO_KEY if endpoint.base_url else None
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        fault = "holds characters that no key has" if key else "is not set"
        raise ProviderError(f"The environment variable {variable} {fault}. Set it to the key where Calibrate runs.")
    return key


class Client:
    """Safe to share between threads. When one of them is told to slow down, they all wait."""

    def __init__(self, endpoint: Endpoint, *, patient: bool = True, repeat_billable: bool = True) -> None:
        """An impatient client has someone waiting for it. Under a cap, a call that may have been billed is final."""
        self.endpoint, self._key, self._repeat_billable = endpoint, key_of(endpoint), repeat_billable
        self._tries, self._max_delay = (TRIES, MAX_DELAY) if patient else (TRIES | {"limited": 3, "fault": 2}, 10)
        dialect = "openai_api" if endpoint.provider in ("openai", "azure") else "anthropic_api"
        self._api = import_module(f"judges.providers.{dialect}").Api(endpoint, self._key)
        if endpoint.base_url:
            # The SDKs fill this from *_CUSTOM_HEADERS, where gateways' keys are kept, and have no option not to.
            self._api.client._custom_headers = {}
        self._stopped, self._reached, self.not_before = threading.Event(), False, 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._api.client.close()

    def stop(self) -> None:
        """Calls that have been sent still return their answers. Those that are waiting to be sent fail unbilled."""
        self._stopped.set()

    def ask(self, request: Request) -> Completion:
        try:
            completion = _unless_cut(request, self._persist(request))
        except ProviderError as error:
            self.stop()
            raise ProviderError(self._clean(str(error))) from None
        return replace(completion, text=self._clean(completion.text), model=self._clean(completion.model))

    def _clean(self, text: str) -> str:
        text = text.replace(self._key, "[key]") if self._key and len(self._key) >= 8 else text
        return text.replace("\0", "\N{REPLACEMENT CHARACTER}")

    def _persist(self, request: Request) -> Completion:
        tries: Counter[str] = Counter()
        resume = 0.0
        while True:
            while (wait := max(resume, self.not_before) - time.monotonic()) > 0 and not self._stopped.wait(wait):
                pass
            if self._stopped.is_set():
                return Completion("failed", "", usage=Usage())
            outcome, setback, delay = self._attempt(request)
            tries[setback] += 1
            if not setback or tries[setback] >= self._tries[setback]:
                if outcome.usage and not self._reached:
                    raise ProviderError(f"{outcome.text} Check its address, and that the server is running.")
                return outcome
            if delay is not None and delay > self._max_delay:
                raise ProviderError(f"{outcome.text} It asks for a wait of {delay:,.0f} seconds. Try again after that.")
            if delay is None:
                delay = min(30, FIRST_DELAY * 2 ** (tries[setback] - 1))
            if setback == "limited":
                self.not_before = max(self.not_before, time.monotonic() + delay)
            resume = time.monotonic() + delay + random.uniform(0, FIRST_DELAY)

    def _attempt(self, request: Request) -> tuple[Completion, str, float | None]:
        """The outcome, the kind of setback if it is worth trying again, and the wait that the server asked for.

        A failure has a usage of zero where it cannot have been billed, and none where it may have been.
        """
        name, billable = f"The endpoint {self.endpoint.name}", "fault" * self._repeat_billable
        try:
            completion = self._api.send(request)
        except self._api.status_error as error:
            self._reached = True
            return *self._refusal(error), _retry_after(error.response.headers)
        except self._api.connection_error as error:
            cause = type(error.__cause__).__name__
            if cause in ("ConnectError", "ConnectTimeout"):
                return (
                    Completion("failed", f"{name} cannot be reached ({error.__cause__}).", usage=Usage()),
                    "fault",
                    None,
                )
            late = isinstance(error, self._api.timeout_error)
            text = f"did not answer within {self.endpoint.timeout:g} seconds" if late else "dropped the connection"
            return Completion("failed", f"{name} {text}."), billable, None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            return Completion("failed", f"{name} sent something that is not a completion ({error})."), billable, None
        except Exception as error:
            if self._key is not None:
                raise
            # Each cloud's library has errors of its own for credentials that are missing or have expired.
            raise ProviderError(f"{name} has no usable cloud credentials: {error}") from None
        self._reached = True
        return completion, "", None

    def _refusal(self, error: Any) -> tuple[Completion, str]:
        status, said = error.status_code, self._clean(error.response.text)[:5000].lower()
        detail = error.body.get("error", error.body) if isinstance(error.body, dict) else error.body
        detail = self._clean(str(detail.get("message", detail) if isinstance(detail, dict) else detail or ""))
        detail = re.sub(r"\S*\*{3}\S*", "[key]", " ".join(detail.split())[:400]).rstrip(".")
        text = f"The endpoint {self.endpoint.name} answered {status}: {detail or 'no reason given'}."
        failure = Completion("failed", text, usage=Usage())
        if status == 402 or _NO_CREDIT.search(said):
            raise ProviderError(f"{text} Add credit to the account.")
        if status == 429:
            return failure, "limited"
        if status in (408, 409) or status >= 500:  # Even about the context: other calls may have filled it.
            return failure, "fault"
        if status == 413 or _TOO_LONG.search(said):
            return replace(failure, status="too_long"), ""
        if _FILTERED.search(said):
            return replace(failure, status="refused"), ""
        if self._api.adapt(said):
            return failure, "adapted"
        if status in (401, 403):
            if self._key == _NO_KEY:
                raise ProviderError(f"{text} No key goes to a base_url unless api_key_env names its variable.")
            raise ProviderError(f"{text} Check the key, and that it may use this model.")
        if status in (404, 405) or _BAD_SETTING.search(said):
            raise ProviderError(f"{text} Check the model's name, the judge's settings and the endpoint's address.")
        return failure, ""


def _retry_after(headers: Any) -> float | None:
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(header, "")):
            return float(headers[header]) * unit
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return None


def _unless_cut(request: Request, completion: Completion) -> Completion:
    """Some servers drop what does not fit and answer anyway. They then count fewer tokens than there were words."""
    if completion.usage and _SMALLEST_WINDOW <= completion.usage.input < len(request.user.split()):
        note = f"The server read only {completion.usage.input:,} tokens of a longer input, and replied:"
        return replace(completion, status="too_long", text=f"{note}\n{completion.text}")
    return completion
