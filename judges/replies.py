"""Reading a verdict, and its probabilities, out of a judge's reply. What cannot be read is never guessed."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from math import exp

import msgspec

MIN_MASS = 0.5
"""Unless the allowed labels hold this much of the probability, the model was not choosing between them."""
_MAX_AMBIGUOUS = 0.02

_KEY = r"(?:verdict|score|rating|grade|winner)"
_MARKERS = re.compile(
    rf"""\[\[(?P<brackets>[^\[\]\n]{{1,300}})\]\]
    | "{_KEY}"\s{{0,9}}:\s{{0,9}}(?:"(?P<string>(?:[^"\\\n]|\\.){{0,600}})"|(?P<bare>[\w.+-]{{1,20}}))
    | (?:^[ \t*#_]{{0,9}}(?:final\ )?{_KEY} | \b(?:final\ )?verdict)[*_]{{0,2}}:(?![\s*_"`]{{0,9}}\[\[)[\s*_]{{0,9}}
      (?P<line>[^\s](?:(?!\[\[)[^\n]){{0,300}})$""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_ANNOUNCED = re.compile(rf"\W*(?:(?:(?:my|the|final|overall) )*(?:{_KEY}|answer)(?: is)?[\W_]*)?", re.IGNORECASE)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_WHOLE = re.compile(r"(?P<whole>.{1,300})", re.DOTALL)
_TRIM = " \t\r\n*_`\"'.[]"
_SLOT_WORDS = re.compile(r"(?:the )?(?:response[ _]|assistant )?(a|b|first|second)(?: response)?(?: is better)?")


class Token(msgspec.Struct):
    token: str
    logprob: float | None = None
    top_logprobs: list["Token"] | None = None


def _markers(reply: str, graded: str) -> list[re.Match[str]]:
    """Each place where the reply seems to give a verdict, bar its thinking and what it quotes from the item.

    In a JSON object only the outermost fields count. A score or rating counts only where nothing names a verdict.
    """
    start = reply.rfind("</think>") + len("</think>") if "</think>" in reply else 0
    body = reply[start:].strip()
    if body.startswith("<think>"):
        return []
    found = list(_MARKERS.finditer(reply, start))
    if re.match(r"(```\w*\s*)?\{", body) and body.rstrip("`\r\n").endswith("}"):
        return _outermost(reply, start, _named([m for m in found if m.lastgroup in ("string", "bare")]))
    found = _named([marker for marker in found if not (marker[0] in graded and _is_quoted(reply, marker))])
    return found or list(filter(None, [_WHOLE.fullmatch(reply, start)]))


def _named(found: list[re.Match[str]]) -> list[re.Match[str]]:
    return [
        marker for marker in found if marker.lastgroup == "brackets" or "verdict" in marker[0][:25].lower()
    ] or found


def _outermost(reply: str, start: int, fields: list[re.Match[str]]) -> list[re.Match[str]]:
    """None if they differ, as when each part of a breakdown has a score and the whole has not."""
    depths, depth = [], 0
    for field in fields:
        skeleton = _STRING.sub("", reply[start : field.start()])
        depth, start = depth + skeleton.count("{") - skeleton.count("}"), field.end()
        depths.append(depth)
    least = min(depths, default=0)
    fields = [field for field, depth in zip(fields, depths, strict=True) if depth == least]
    return fields if least == 1 or len({field[str(field.lastgroup)] for field in fields}) == 1 else []


def _around(reply: str, found: re.Match[str]) -> tuple[str, str]:
    """The rest of its line, before and after."""
    before = reply[max(0, found.start() - 300) : found.start()].rpartition("\n")[2]
    return before, reply[found.end() : found.end() + 300].partition("\n")[0]


def _is_announced(reply: str, found: re.Match[str]) -> bool:
    """Whether its sentence opens by calling it the verdict, or holds nothing else."""
    before, after = _around(reply, found)
    opening = re.split(r"[.!?] ", before)[-1]
    return bool(_ANNOUNCED.fullmatch(opening) and (re.search(r"\w", opening) or not re.search(r"\w", after)))


def _is_mention(reply: str, found: re.Match[str]) -> bool:
    """Whether it stands in the middle of a sentence."""
    mid_line = found.lastgroup == "brackets" and re.search(r"\w", _around(reply, found)[1])
    return bool(mid_line) and not _is_announced(reply, found)


def _is_quoted(reply: str, found: re.Match[str]) -> bool:
    """For a marker that the item holds too. It is the judge's own only if announced, and outside any quotation."""
    before, _ = _around(reply, found)
    if found.lastgroup in ("string", "bare"):
        return bool(re.search(r"\w", before.partition("{")[0]))
    opened = before.count('"') % 2 or before.count("`") % 2 or before.count("“") > before.count("”")
    fenced = reply.count("```", 0, found.start()) % 2 and reply.find("```", found.end()) > 0
    return bool(opened or fenced or before.startswith(">") or not _is_announced(reply, found))


def _unescaped(text: str) -> str:
    try:
        return msgspec.json.decode(f'"{text}"', type=str)
    except msgspec.DecodeError:
        return text


def _label(text: str, labels: Mapping[str, str]) -> str | None:
    spelled = text.strip(_TRIM).casefold()
    by_spelling = {label.strip(_TRIM).casefold(): label for label in labels}
    if text.strip() in labels:
        return text.strip()
    if spelled in by_spelling:
        return by_spelling[spelled]
    if list(labels) == ["A", "B", "tie"] and (slot := _SLOT_WORDS.fullmatch(spelled)):
        return "A" if slot[1] in ("a", "first") else "B"
    number = re.fullmatch(r"(-?\d+)(?:\.0+)?(?: ?(?:/|out of) ?(\d+))?", spelled)
    if number and number[1] in labels and number[2] in (None, list(labels)[-1]):
        return number[1]
    return None


def _conclusion(reply: str, labels: Mapping[str, str], graded: str) -> tuple[str, int] | None:
    """The label that the reply ends on, and where it starts."""
    if not (markers := _markers(reply, graded)):
        return None

    def named(marker: re.Match[str]) -> str | None:
        text = marker[str(marker.lastgroup)]
        return _label(_unescaped(text) if marker.lastgroup == "string" else text, labels)

    mentions = list(takewhile(lambda marker: _is_mention(reply, marker), reversed(markers)))
    if 0 < len(mentions) < len(markers):
        given = markers[-len(mentions) - 1]
        if _is_announced(reply, given) and given[0] not in graded:
            if {named(marker) for marker in mentions} - {None, named(given)}:  # An aside, or a change of mind?
                return None
            markers = markers[: -len(mentions)]
    last, kind, label = markers[-1], str(markers[-1].lastgroup), named(markers[-1])
    if len(markers) > 1 and kind == markers[-2].lastgroup == "brackets":
        listed = re.fullmatch(r"(?:\W|or|verdict){0,30}", reply[markers[-2].end() : last.start()], re.IGNORECASE)
        if listed and named(markers[-2]) != label:  # It ends by listing the choices, and makes none.
            return None
    return None if label is None else (label, last.end(kind) - len(last[kind].lstrip(_TRIM)))


def read(reply: str, labels: Mapping[str, str], graded: str = "") -> str | None:
    """The value that the reply concludes with, or None. `labels` is `Rubric.labels(order)`.

    The last marker decides: `[[X]]`, a line `Verdict: X`, a JSON field, or a reply that is only a label. If that one
    is not on the scale, no earlier one stands in for it. `graded` is the item's text, to recognise quotations by.
    """
    found = _conclusion(reply, labels, graded)
    return labels[found[0]] if found else None


def probabilities(tokens: Sequence[Token], labels: Mapping[str, str], graded: str = "") -> dict[str, float] | None:
    """Each value's probability at the token where the verdict starts, renormalised over the allowed labels.

    None where that would mislead: the labels hold little of the probability, or a likely token could start two of
    them, as `1` starts both 1 and 10 for a model that writes a digit at a time.
    """
    found = _conclusion("".join(token.token for token in tokens), labels, graded)
    if found is None:
        return None
    chosen, offset = found
    for token in tokens:
        if offset < len(token.token):
            break
        offset -= len(token.token)
    lead = token.token[:offset].strip()
    options = {option.token: option.logprob for option in token.top_logprobs or ()}
    if not options:
        return None
    pieces: Counter[str] = Counter()
    for text, logprob in ({token.token: token.logprob} | options).items():
        piece = text.strip().removeprefix(lead).strip(_TRIM).casefold()
        if piece and logprob is not None and text.strip().startswith(lead):
            pieces[piece] += exp(min(logprob, 0))  # type: ignore[assignment]
    spellings = {label.casefold(): value for label, value in labels.items()}
    chances, ambiguous = dict.fromkeys(labels.values(), 0.0), 0.0
    for piece, chance in pieces.items():
        # A longer label that is a token of its own would have been written as that token.
        fits = [label for label in spellings if label == piece or (label.startswith(piece) and label not in pieces)]
        if len(fits) == 1:
            chances[spellings[fits[0]]] += chance
        elif fits:
            ambiguous += chance
    total = sum(chances.values())
    if total < MIN_MASS or ambiguous > _MAX_AMBIGUOUS or not chances[labels[chosen]]:
        return None
    return {value: chance / total for value, chance in chances.items() if chance}


def explanation(reply: str) -> str:
    """The reply's reasoning, for people to read."""
    try:
        return msgspec.json.decode(reply, type=_Explained).explanation.replace("\0", "")
    except msgspec.DecodeError:
        text = reply.rpartition("</think>")[2].strip()
        body, _, last = text.rpartition("\n")
        return body.strip() if body and last.lstrip("*# ").lower().startswith("verdict") and len(last) < 40 else text


class _Explained(msgspec.Struct):
    explanation: str
