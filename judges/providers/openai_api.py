"""Chat completions: OpenAI, Azure OpenAI, and compatible servers."""

from typing import Annotated, Any

import httpx2
import msgspec
import openai as sdk

from judges.models import Endpoint
from judges.prices import Usage
from judges.providers.calls import Completion, Request
from judges.replies import Token

AZURE_API_VERSION = "2024-10-21"
_TOP_LOGPROBS = 20
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Logprobs(msgspec.Struct):
    content: list[Token] | None = None


class _Choice(msgspec.Struct):
    message: _Message = msgspec.field(default_factory=_Message)
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Details(msgspec.Struct):
    cached_tokens: _Count | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: _Count | None = None
    completion_tokens: _Count | None = None
    prompt_tokens_details: _Details | None = None


class _Reply(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    model: str | None = None
    usage: _Usage | None = None


class Api:
    status_error, timeout_error, connection_error = sdk.APIStatusError, sdk.APITimeoutError, sdk.APIConnectionError

    def __init__(self, endpoint: Endpoint, key: str | None) -> None:
        options: dict[str, Any] = {"api_key": key, "timeout": endpoint.timeout, "max_retries": 0}
        self.client: sdk.OpenAI
        if endpoint.provider == Endpoint.Provider.AZURE:
            version = endpoint.api_version or AZURE_API_VERSION
            self.client = sdk.AzureOpenAI(azure_endpoint=endpoint.base_url, api_version=version, **options)
        else:
            self.client = sdk.OpenAI(base_url=endpoint.base_url or None, **options)
        if endpoint.base_url:
            self.client.organization = self.client.project = None  # Read from the environment, for OpenAI itself.
        # OpenAI's reasoning models refuse the older name, which is the one that every compatible server honours.
        compatible = endpoint.provider == Endpoint.Provider.OPENAI and endpoint.base_url
        self._limit = "max_tokens" if compatible else "max_completion_tokens"
        self._logprobs = True

    def adapt(self, complaint: str) -> bool:
        """Gives up what the server says that it does not take, if the judge can do without it."""
        if "logprobs" in complaint:
            self._logprobs = False
        elif "max_tokens" in complaint and "max_completion_tokens" in complaint and "support" in complaint:
            self._limit = "max_completion_tokens"
        else:
            return False
        return True

    def send(self, request: Request) -> Completion:
        messages = [{"role": "system", "content": request.system}] * bool(request.system)
        body: dict[str, Any] = {
            "model": request.model,
            "messages": [*messages, {"role": "user", "content": request.user}],
            self._limit: request.max_tokens,
        }
        if request.temperature is not None:
            body["temperature"] = request.temperature
        if request.reasoning_effort:
            body["reasoning_effort"] = request.reasoning_effort
        if request.logprobs and self._logprobs:
            body |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
        if request.schema:
            schema = {"name": "verdict", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        # The typed method spends most of a call's processor time on building objects, one for each likely token.
        response = self.client.post("/chat/completions", body=body, cast_to=httpx2.Response)
        return _completion(msgspec.json.decode(response.content, type=_Reply))


def _completion(reply: _Reply) -> Completion:
    choice, counts, usage = reply.choices[0], reply.usage, None
    if counts and counts.prompt_tokens is not None and counts.completion_tokens is not None:
        cached = (counts.prompt_tokens_details or _Details()).cached_tokens or 0
        usage = Usage(counts.prompt_tokens, counts.completion_tokens, min(cached, counts.prompt_tokens))
    text, model = choice.message.refusal or choice.message.content or "", reply.model or ""
    if choice.message.refusal or choice.finish_reason == "content_filter":
        return Completion("refused", text, model, usage)
    if choice.finish_reason == "length":
        return Completion("truncated", text, model, usage)
    return Completion("complete", text, model, usage, (choice.logprobs or _Logprobs()).content or ())
