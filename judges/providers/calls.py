"""A call and its outcome, in the same terms for every provider."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from annotations.errors import InputError
from judges.prices import Usage
from judges.replies import Token


class ProviderError(InputError):
    """A fault that no other call would escape: a bad key or model, an empty account, a server that is not there."""

    status_code = 502


@dataclass(frozen=True)
class Request:
    model: str
    system: str
    user: str
    max_tokens: int = 2048
    temperature: float | None = None
    reasoning_effort: str = ""
    logprobs: bool = False
    schema: dict[str, Any] | None = None


@dataclass(frozen=True)
class Completion:
    """`text` is the reply or, where there is none, what went wrong."""

    status: Literal["complete", "truncated", "refused", "too_long", "failed"]
    text: str
    model: str = ""
    usage: Usage | None = None
    tokens: Sequence[Token] = ()
