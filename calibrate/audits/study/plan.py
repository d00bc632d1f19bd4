"""A study's settings and questions, as its files give them."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from annotations.errors import InputError, quoted
from calibrate.audits import families

MAX_PAIRS = 200_000
_EXAMPLE = "docs/studies.md has one to copy."
Name = Annotated[str, Meta(max_length=80)]
Price = Annotated[float, Meta(ge=0, le=1e6)]


class Model(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """It names an endpoint that exists, or describes one by `provider`, `base_url` and `api_key_env`."""

    model: Annotated[str, Meta(min_length=1, max_length=200)]
    name: Name = ""
    family: Name = ""
    billions: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    endpoint: str = ""
    provider: str = "openai"
    base_url: str = ""
    api_key_env: str = ""
    input_price: Price | None = None
    output_price: Price | None = None

    def __post_init__(self) -> None:
        self.name = self.name.strip() or self.model
        self.family = self.family.strip().lower() or families.suggest(self.model)


class Plan(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    questions: str
    models: Annotated[list[Model], Meta(min_length=3, max_length=30)]
    system: str = "You are a helpful assistant."
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    max_tokens: Annotated[int, Meta(ge=1, le=200_000)] = 1024
    judging: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if min(len({m.name for m in self.models}), len({m.model for m in self.models})) < len(self.models):
            raise ValueError("Each of the models needs a `model` and a `name` of its own")
        if len({model.family for model in self.models}) < 2:
            raise ValueError("The models must come from at least two families")
        if fixed := self.judging.keys() & {"name", "model", "endpoint", "orders", "mode", "examples"}:
            raise ValueError(f"`judging` cannot set {quoted(min(fixed))}, which the study decides")

    @property
    def design(self) -> tuple[object, ...]:
        """What decides the answers and verdicts. Addresses, prices and sizes can be corrected along the way."""
        models = [(model.name, model.model, model.family) for model in self.models]
        return models, self.system, self.temperature, self.max_tokens, self.judging

    @property
    def pairings(self) -> list[tuple[Model, Model]]:
        return [(a, b) for n, a in enumerate(self.models) for b in self.models[n + 1 :] if a.family != b.family]


class Question(NamedTuple):
    id: str
    prompt: str
    category: str = ""


def read(path: Path) -> tuple[Plan, list[Question]]:
    """From TOML, or from the JSON that a bundle holds."""
    try:
        text = path.read_text("utf-8-sig")
        plan = msgspec.convert(msgspec.json.decode(text) if path.suffix == ".json" else tomllib.loads(text), Plan)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a study: {str(error).replace('$.', '')}. {_EXAMPLE}") from None
    questions = _questions(path.parent / plan.questions)
    if len(questions) * len(plan.pairings) > MAX_PAIRS:
        raise InputError(f"A study can have at most {MAX_PAIRS:,} pairs. Use fewer questions or models.")
    return plan, questions


class _Row(msgspec.Struct):
    prompt: Annotated[str, Meta(pattern=r"\S")]
    id: Annotated[str, Meta(min_length=1, max_length=80)] | int | None = None
    category: Name | None = None


def _questions(path: Path) -> list[Question]:
    """JSON lines with a `prompt`, or a .txt file with one question a line."""
    if path.suffix.lower() not in (".jsonl", ".txt"):
        raise InputError(f"{path} must be a .jsonl file with a prompt on each line, or a .txt file of questions.")
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except (OSError, ValueError) as error:
        raise InputError(f"The questions cannot be read: {error}. Give a UTF-8 file, beside the settings.") from None
    found: dict[str, Question] = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line:
            continue
        try:
            if "\0" in line:
                raise ValueError("it holds a null character. Save it as UTF-8")
            row = _Row(line) if path.suffix.lower() == ".txt" else msgspec.json.decode(line, type=_Row)
            if (key := str(len(found) + 1 if row.id is None else row.id)) in found:
                raise ValueError(f"the id {quoted(key)} is used twice")
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {str(error).replace('$.', '')}.") from None
        found[key] = Question(key, row.prompt, row.category or "")
    if not found:
        raise InputError(f"{path} holds no questions.")
    return list(found.values())
