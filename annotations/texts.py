"""An item's texts: how they are stored, and which parts of a conversation a reader may see."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

Text = str | list[dict[str, Any]]
"""Plain text, or chat messages as they were imported."""


class Texts(msgspec.Struct, array_like=True):
    """Stored as one JSON array, which holds any character on either database and gives a search no keys to match."""

    prompt: Text
    responses: list[Text]
    context: str | list[str] = ""
    reference: str = ""
    group: str = ""
    extra: dict[str, Any] = {}

    def dump(self) -> str:
        return msgspec.json.encode(self).decode()

    @staticmethod
    def load(body: str) -> "Texts":
        return _decoder.decode(body)

    @property
    def passages(self) -> list[str]:
        return self.context if isinstance(self.context, list) else [self.context] if self.context else []

    def fields(self, names: list[str]) -> dict[str, str]:
        """The named extra fields that this item has, as text."""
        return {name: as_text(self.extra[name]) for name in names if self.extra.get(name) not in (None, "")}


_decoder = msgspec.json.Decoder(Texts)


class Part(NamedTuple):
    kind: str  # "text", "tool_call" or "tool_result"
    text: str
    tool: str = ""


class Turn(NamedTuple):
    role: str
    parts: list[Part]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def is_chat(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(m, dict) and "role" in m for m in value)


def turns(messages: list[dict[str, Any]]) -> list[Turn]:
    """OpenAI- or Anthropic-style messages, without the ids and metadata that would tell which model wrote them."""
    return [Turn(str(message["role"]), list(_parts(message))) for message in messages]


def _parts(message: dict[str, Any]) -> Iterator[Part]:
    kind = "tool_result" if message["role"] in ("tool", "function") else "text"
    for block in _listed(message.get("content")) + _listed(message.get("refusal")):
        yield _part(block, kind)
    for call in _listed(message.get("tool_calls")) + _listed(message.get("function_call")):
        yield _call(call)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def _part(block: Any, kind: str) -> Part:
    match block:
        case {"type": "tool_use" | "tool_call"}:
            return _call(block)
        case {"type": "tool_result"}:
            return Part("tool_result", "\n".join(_part(inner, kind).text for inner in _listed(block.get("content"))))
        case {"text": str(text)} | {"thinking": str(text)} | {"reasoning": str(text)}:
            return Part(kind, text)
        case {"type": "image" | "image_url" | "input_image" | "audio" | "input_audio" | "file" | "document" as name}:
            return Part(kind, f"[{name}: not shown]")
    return Part(kind, as_text(block))


def _call(call: Any) -> Part:
    if not isinstance(call, dict):
        return Part("tool_call", as_text(call))
    inner = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = next((inner[key] for key in ("arguments", "input", "args") if key in inner), "")
    return Part("tool_call", as_text(arguments), str(inner.get("name") or inner.get("function") or ""))


def turn_text(turn: Turn) -> str:
    prefixes = {"text": "", "tool_call": "[tool call] {} ", "tool_result": "[tool result] "}
    return "\n".join(prefixes[part.kind].format(part.tool) + part.text for part in turn.parts)


def plain(text: Text) -> str:
    """Text as it is, or a conversation written out."""
    if isinstance(text, str):
        return text
    return "\n\n".join(f"{turn.role}: {turn_text(turn)}" for turn in turns(text))
