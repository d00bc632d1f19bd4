"""Reading a verdict, and its probabilities, out of a judge's reply. What cannot be read is never guessed."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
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
_WHOLE = re.compile(r"(?P<whole>.{1,300})", re.DOTALL)
_TRIM = " \t\r\n*_`\"'.[]"
_SLOT_WORDS = re.compile(r"(?:the )?(?:response[ _]|assistant )?(a|b|first|second)(?: response)?(?: is better)?")


class Token(msgspec.Struct):
    token: str
    logprob: float | None = None
    top_logprobs: list["Token"] | None = None


def _markers(reply: str, graded: str) -> list[re.Match[str]]:
    """Each place where the reply seems to give a verdict, bar its thinking and what it quotes from the item.

    In a reply that is a JSON object only fields count. A score or rating counts only where nothing names a verdict.
    """
    start = reply.rfind("</think>") + len("</think>") if "</think>" in reply else 0
    body = reply[start:].strip()
    if body.startswith("<think>"):
        return []
    found = list(_MARKERS.finditer(reply, start))
    if re.match(r"(```\w*\s*)?\{", body) and body.rstrip("`\r\n").endswith("}"):
        found = [marker for marker in found if marker.lastgroup in ("string", "bare")]
    else:
        found = [marker for marker in found if not (_is_quoted(reply, marker) and marker[0] in graded)]
    named = [marker for marker in found if marker.lastgroup == "brackets" or "verdict" in marker[0][:25].lower()]
    return named or found or list(filter(None, [_WHOLE.fullmatch(reply, start)]))


def _is_quoted(reply: str, found: re.Match[str]) -> bool:
    before = reply[max(0, found.start() - 300) : found.start()].rpartition("\n")[2]
    after = reply[found.end() : found.end() + 300].partition("\n")[0]
    if found.lastgroup in ("string", "bare"):
        return bool(re.search(r"\w", before.partition("{")[0]))
    opened = before.count('"') % 2 or before.count("`") % 2 or before.count("“") > before.count("”")
    return bool(opened or before.startswith(">") or re.search(r"\w", after))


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
    last, kind = markers[-1], str(markers[-1].lastgroup)
    label = _label(_unescaped(last[kind]) if kind == "string" else last[kind], labels)
    if len(markers) > 1 and kind == markers[-2].lastgroup == "brackets":
        listed = re.fullmatch(r"(?:\W|or|verdict){0,30}", reply[markers[-2].end() : last.start()], re.IGNORECASE)
        if listed and _label(markers[-2][kind], labels) != label:  # It ends by listing the choices, and makes none.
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
