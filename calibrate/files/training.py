"""Gold labels as the rows that trainers and evaluation tools take."""

import re
from collections.abc import Iterator
from typing import Any

from annotations.errors import InputError
from annotations.scales import Kind
from annotations.texts import Text, plain, turn_text, turns
from calibrate.gold import Row, Rubric, Table

NEEDS: dict[str, set[str]] = {"dpo": {Kind.PAIR}, "openai": {Kind.PAIR}, "kto": {Kind.PAIR, Kind.PASS_FAIL}}
_ROLES = {"developer": "system", "function": "tool", "human": "user", "ai": "assistant", "model": "assistant"}
_ROLES |= {role: role for role in ("system", "user", "assistant", "tool")}
_FACTS = ("id", "batch", "split", "category", "criterion", "label", "annotators", "agreement", "ruled")
_JOINER = "\N{WORD JOINER}"
_LOADS = re.compile(r"\A(?=file://|package:|\Z)")
_TEMPLATE = re.compile(r"(?<=\{)(?=[{%#])|(?<=#)(?=\})")


def _messages(text: Text, role: str, *, tools: bool = True) -> list[Row]:
    """OpenAI-style messages with text content. Tool calls in that style are kept if `tools`, and others written out."""
    if isinstance(text, str):
        return [{"role": role, "content": text}]
    messages = []
    for given, turn in zip(text, turns(text), strict=True):
        message: Row = {"role": _ROLES.get(turn.role.lower(), "user"), "content": turn_text(turn)}
        calls = given.get("tool_calls")
        if tools and calls and isinstance(calls, list) and all(_is_openai_call(call) for call in calls):
            spoken = turns([given | {"tool_calls": None}])[0]
            message |= {"content": turn_text(spoken), "tool_calls": calls}
        elif tools and message["role"] == "tool":
            message["content"] = "\n".join(part.text for part in turn.parts)
            message |= {key: given[key] for key in ("tool_call_id", "name") if given.get(key)}
        elif message["role"] == "tool":
            message["role"] = "user"
        messages.append(message)
    return messages


def _is_openai_call(call: Any) -> bool:
    return isinstance(call, dict) and isinstance(call.get("function"), dict)


def _passages(row: Row) -> list[str]:
    return list(filter(None, row["context"] if isinstance(row["context"], list) else [row["context"]]))


def _prompt(row: Row, *, tools: bool = True) -> list[Row]:
    """Led by any retrieved context that it does not quote: without that, a grounded answer would teach guessing."""
    messages = _messages(row["prompt"], "user", tools=tools)
    unseen = [passage for passage in _passages(row) if not any(passage in m["content"] for m in messages)]
    return [{"role": "system", "content": "\n\n".join(["Context:", *unseen])}, *messages] if unseen else messages


def _only_kind(table: Table, format: str) -> str:
    """Two criteria could prefer opposite responses to one prompt, so a training file holds one."""
    usable = [rubric for rubric in table.rubrics if rubric.kind in NEEDS[format]]
    if table.rubrics and not usable:
        needs = "pairs of responses" + (", or pass/fail labels" if Kind.PASS_FAIL in NEEDS[format] else "")
        raise InputError(f"The {format} format needs labels on {needs}. Use jsonl for these.")
    if len(table.rubrics) > 1:
        names = " or ".join(rubric.name for rubric in usable)
        raise InputError(f"A {format} file holds the labels of one criterion. Choose the criterion: {names}.")
    return usable[0].kind if usable else Kind.PAIR


def _preferences(table: Table) -> Iterator[tuple[list[Row], list[Row], list[Row]]]:
    for row in table:
        if row["label"] == "tie":
            table.unfit["tied, which this format cannot express"] += 1
            continue
        chosen, rejected = (
            _messages(row[f"response_{s}"], "assistant") for s in ("ab" if row["label"] == "a" else "ba")
        )
        yield _prompt(row), chosen, rejected


def dpo(table: Table) -> Iterator[Row]:
    _only_kind(table, "dpo")
    for prompt, chosen, rejected in _preferences(table):
        yield {"prompt": prompt, "chosen": chosen, "rejected": rejected}


def kto(table: Table) -> Iterator[Row]:
    if _only_kind(table, "kto") == Kind.PAIR:
        for prompt, chosen, rejected in _preferences(table):
            yield {"prompt": prompt, "completion": chosen, "label": True}
            yield {"prompt": prompt, "completion": rejected, "label": False}
        return
    for row in table:
        completion = _messages(row["response"], "assistant")
        yield {"prompt": _prompt(row), "completion": completion, "label": row["label"] == "pass"}


def openai(table: Table) -> Iterator[Row]:
    _only_kind(table, "openai")
    for prompt, chosen, rejected in _preferences(table):
        if all([message["role"] for message in output] == ["assistant"] for output in (chosen, rejected)):
            yield {"input": {"messages": prompt}, "preferred_output": chosen, "non_preferred_output": rejected}
        else:
            table.unfit["whose response is not one assistant message"] += 1


def _unique_id(row: Row) -> str:
    return "/".join(row[key].replace("%", "%25").replace("/", "%2F") for key in ("batch", "id", "criterion"))


def inspect(table: Table) -> Iterator[Row]:
    """The target is the reference, or else the response that people preferred or passed."""
    rubrics = {rubric.name: rubric for rubric in table.rubrics}
    approved = {(Kind.PAIR, "a"): "response_a", (Kind.PAIR, "b"): "response_b", (Kind.PASS_FAIL, "pass"): "response"}
    for row in table:
        best = approved.get((Kind(rubrics[row["criterion"]].kind), row["label"]))
        yield {
            "id": _unique_id(row),
            "input": _prompt(row, tools=False),
            "target": row["reference"] or (plain(row[best]) if best else ""),
            "metadata": {key: value for key, value in row.items() if key != "prompt"},
        }


def _unloadable(text: str) -> str:
    """promptfoo loads a text that names a file or package, and calls the live model in place of an empty output."""
    return _LOADS.sub(_JOINER, text)


def _inert(text: str) -> str:
    """promptfoo renders variables and rubrics as templates, several times over, so no escape would last."""
    return _TEMPLATE.sub(_JOINER, _unloadable(text)) if text else text


def _assertion(rubric: Rubric) -> str:
    endings: dict[str, str] = {
        Kind.PAIR: "The output holds two responses. Pass it only if response A is better than response B.",
        Kind.PASS_FAIL: "Pass the output only if it meets this criterion.",
        Kind.ORDERED: f"Rate the output from {rubric.values[0]} to {rubric.values[-1]}, and scale your score to 0-1.",
        Kind.CATEGORIES: f"Say in your reason which of these fits the output: {', '.join(rubric.values)}.",
    }
    levels = (f"{value}: {meaning}" for value, meaning in rubric.levels)
    return _inert("\n".join([f"Criterion: {rubric.question or rubric.name}", *levels, endings[rubric.kind]]))


def promptfoo(table: Table) -> Iterator[Row]:
    """Each test replays the stored response to a grader. The human label is in its metadata, out of sight."""
    assertions = {rubric.name: _assertion(rubric) for rubric in table.rubrics}
    for row in table:
        texts = {"prompt": plain(row["prompt"]), "context": "\n\n".join(_passages(row)), "reference": row["reference"]}
        given = "".join(f"\n\n{name.capitalize()}:\n{{{{{name}}}}}" for name, text in texts.items() if text)
        if "response" in row:
            output = plain(row["response"])
        else:
            output = f"Response A:\n{plain(row['response_a'])}\n\nResponse B:\n{plain(row['response_b'])}"
        yield {
            "description": _inert(_unique_id(row)),
            "vars": {name: _inert(text) for name, text in texts.items() if text or name == "prompt"},
            "providerOutput": _unloadable(output),
            "assert": [{"type": "llm-rubric", "value": assertions[row["criterion"]] + given}],
            "metadata": {key: _inert(row[key]) if isinstance(row[key], str) else row[key] for key in _FACTS},
        }
