"""Messages: Anthropic, and its models on Bedrock and Vertex. They take no temperature and give no log-probabilities."""

from typing import Annotated, Any

import anthropic as sdk
import msgspec

from judges.models import Endpoint
from judges.prices import Usage
from judges.providers.calls import Completion, Request

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**29)]


class _Block(msgspec.Struct):
    type: str
    text: str = ""


class _Usage(msgspec.Struct):
    input_tokens: _Count
    output_tokens: _Count
    cache_read_input_tokens: _Count | None = None
    cache_creation_input_tokens: _Count | None = None


class _Reply(msgspec.Struct):
    content: list[_Block]
    model: str = ""
    stop_reason: str | None = None
    usage: _Usage | None = None


class Api:
    status_error, timeout_error, connection_error = sdk.APIStatusError, sdk.APITimeoutError, sdk.APIConnectionError

    def __init__(self, endpoint: Endpoint, key: str | None) -> None:
        """Without a key, Bedrock and Vertex use the machine's own cloud credentials."""
        options: dict[str, Any] = {"base_url": endpoint.base_url or None, "timeout": endpoint.timeout, "max_retries": 0}
        self.client: Any
        if endpoint.provider == Endpoint.Provider.BEDROCK:
            self.client = sdk.AnthropicBedrock(api_key=key, aws_region=endpoint.region, **options)
        elif endpoint.provider == Endpoint.Provider.VERTEX:
            place: dict[str, Any] = {"region": endpoint.region, "project_id": endpoint.cloud_project}
            self.client = sdk.AnthropicVertex(access_token=key, **place, **options)
        else:
            options["base_url"] = endpoint.base_url.rstrip("/").removesuffix("/v1") or None  # The SDK adds it.
            self.client = sdk.Anthropic(api_key=key, **options)

    def adapt(self, complaint: str) -> bool:
        return False

    def send(self, request: Request) -> Completion:
        output: dict[str, Any] = {"effort": request.reasoning_effort} if request.reasoning_effort else {}
        if request.schema:
            output["format"] = {"type": "json_schema", "schema": request.schema}
        response = self.client.messages.with_raw_response.create(
            model=request.model,
            max_tokens=request.max_tokens,
            system=request.system or sdk.omit,
            messages=[{"role": "user", "content": request.user}],
            output_config=output or sdk.omit,
        )
        return _completion(msgspec.json.decode(response.http_response.read(), type=_Reply))


def _completion(reply: _Reply) -> Completion:
    text, usage = "".join(block.text for block in reply.content if block.type == "text"), None
    if counts := reply.usage:
        read, written = counts.cache_read_input_tokens or 0, counts.cache_creation_input_tokens or 0
        usage = Usage(counts.input_tokens + read + written, counts.output_tokens, read, written)
    if reply.stop_reason == "refusal":
        return Completion("refused", text, reply.model, usage)
    cut = reply.stop_reason in ("max_tokens", "model_context_window_exceeded")
    return Completion("truncated" if cut else "complete", text, reply.model, usage)
