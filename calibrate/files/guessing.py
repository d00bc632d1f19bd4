"""Guessing a column's field from its name alone, so that every row and every format of a table is read alike."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from calibrate.files.mapping import FIELDS, ITEM_FIELDS, LABEL_DETAILS, PAIR_FIELDS, VERDICT_DETAILS, Entry, folded


def _words(text: str) -> set[str]:
    return set(text.split())


def _sides(stems: str, sides: str) -> set[str]:
    return {f"{stem}{gap}{side}" for stem in stems.split() for side in sides for gap in ("_", "")}


_ANSWERS = "response answer output completion"
SYNONYMS = {
    "id": _words("item_id uid uuid sample_id example_id row_id case_id test_id"),
    "prompt": _words("question input query instruction user_input user_prompt user_message user_query request"),
    "response_a": _sides(_ANSWERS, "a1") | _words("model_a_response model_a_output model_a_answer"),
    "response_b": _sides(_ANSWERS, "b2") | _words("model_b_response model_b_output model_b_answer"),
    "response": _words(f"{_ANSWERS} actual_output generation prediction reply generated_answer generated_text")
    | {f"{maker}_{stem}" for maker in ("model", "llm", "ai", "assistant", "bot") for stem in _ANSWERS.split()},
    "model": _words("model_name model_id generator"),
    "model_a": _sides("model generator", "a1"),
    "model_b": _sides("model generator", "b2"),
    "context": _words("contexts passage passages documents chunks")
    | {
        f"{how}_{what}"
        for how in ("retrieved", "retrieval", "source")
        for what in _words("context contexts passage passages documents docs chunks text")
    },
    "reference": _words("expected ground_truth target ideal")
    | {f"{kind}_{stem}" for kind in ("expected", "reference", "gold", "correct", "ideal") for stem in _ANSWERS.split()},
    "category": _words("topic subset"),
    "item_id": _words("id"),
    "judge": _words("judge_name judge_model grader evaluator"),
    "annotator": _words("rater labeller labeler reviewer expert annotator_id annotator_name rater_id"),
    "criterion": _words("criteria metric dimension aspect"),
    "seconds": _words("lead_time"),
}
VALUE_WORDS = _words(
    "verdict label score rating grade winner choice preference judgment judgement decision result vote"
)
_REASONS = _words("rationale reason reasoning explanation critique")
_OUTCOMES = _words("correct pass passed ok acceptable")
_VIRTUES = _OUTCOMES | _words("correctness accurate accuracy faithful faithfulness grounded groundedness relevant")
_VIRTUES |= _words("relevance helpful helpfulness good safe valid supported")
_PASSAGE = re.compile(r"(retrieved_)?(context|passage|chunk|document|doc)_?\d+")
_JUDGE = re.compile(r"judge\d*|llm|grader|evaluator|autorater|auto|ai")
_JUDGE_ERROR = re.compile(r"(judge|grader|evaluator|autorater)_(errors?|error_message|exception|failed)")
_MODEL = re.compile(r"(gpt|o\d|claude|sonnet|opus|haiku|gemini|gemma|llama|mistral|qwen|deepseek|grok|prometheus)\w*")
_HUMAN = re.compile(r"(human|annotator|rater|labell?er|reviewer|expert|sme|gold|manual)\d*")
_ABOUT = _words("id name model note notes comment comments time date email prompt cost confidence tokens length count")
_ABOUT |= _words(f"{_ANSWERS} feedback version input message question error raw ms latency type")
_ANYONES = _words("expected true truth gt correct reference target actual my our user")
_SWAPPED = _words("ba swap swapped reverse reversed flip flipped")
_QUALITIES = _VIRTUES | _words("overall quality tone style clarity coherence fluency safety completeness conciseness")
_VERSION = re.compile(r"v\d+")
_POINT = r"(?:\d+|pass|fail|yes|no|true|false|good|bad|(?:in)?correct|tie|[abynptf])"
_POINTS = rf"{_POINT}(?: ?(?:[-–/,|]|to|or) ?{_POINT})+|(?:out of |/)\d+|\d+ ?=[^()\[\]]*"
_SCALE = re.compile(
    rf"[(\[](?:scale:? )?(?:{_POINTS})(?: scale)?[)\]]"
    r"|(?:[ _](?:[01][ _]to[ _]\d+|pass[/_ -]fail|yes[/_ -]no|y/n|out[ _]of[ _]\d+)| [01][-–/]\d+| ?/ ?(?:5|10|100)"
    r"|(?:(?<=score)|(?<=rating)|(?<=grade))_[01][_-]\d+)$",
    re.IGNORECASE,
)
_ONE_IS_GOOD = re.compile(r"1 ?= ?(pass|good|correct)", re.IGNORECASE)
_ALL = set(FIELDS).union(*SYNONYMS.values(), VALUE_WORDS)


def _plain(column: str) -> str:
    return re.sub(r"^(inputs|outputs)_", "", folded(column))


def _unscaled(column: str) -> str:
    """The folded name, without a scale such as `(1-5)` or `(Pass/Fail)`."""
    return folded(_SCALE.sub(" ", column[:300]))


def is_known(column: str) -> bool:
    return _plain(column) in _ALL or (
        len(column) < 40 and (_unscaled(column) in VALUE_WORDS or _opinion(column, set()) is not None)
    )


def candidates(field: str, columns: Sequence[str]) -> list[str]:
    """The columns that have the field's own name or, failing that, another name for it."""
    exact = [column for column in columns if folded(column) == field]
    return exact or [c for c in columns if _plain(c) == field or _plain(c) in SYNONYMS.get(field, ())]


def complete(given: Sequence[Entry], columns: Sequence[str]) -> list[Entry]:
    """The given entries, and guesses for the other columns. Where two columns could be one field, neither is."""
    entries = list(given)

    def free() -> list[str]:
        taken = {entry.source for entry in entries}
        return [column for column in columns if column not in taken]

    def has(*fields: str) -> bool:
        return any(entry.field in fields for entry in entries)

    def match(*fields: str) -> None:
        for field in fields:
            found = [] if has(field) else candidates(field, free())
            if found and (folded(found[0]) == field or (len(found) == 1 and not (own and field in ITEM_FIELDS))):
                entries.extend(Entry(field, column) for column in found)

    own = is_own_item(columns)
    match("prompt")
    if has("prompt"):
        if not has("response") and (has(*PAIR_FIELDS[:2]) or all(candidates(f, free()) for f in PAIR_FIELDS[:2])):
            match(*PAIR_FIELDS)
        else:
            match("response", "model")
        if not has("response", *PAIR_FIELDS[:2]) and not candidates("response", free()):
            entries += _responses(free())
    if has("response", *PAIR_FIELDS[:2]) or not candidates("item_id", columns):
        match("id", "context", "reference", "category", "group")
        if not (own or has("context")):
            entries += [Entry("context", column) for column in free() if _PASSAGE.fullmatch(_plain(column))]
    else:
        entries = list(given)
        match("item_id")

    names = {kind: has(who) or bool(candidates(who, free())) for kind, who in _WHO.items()}
    opinions = list(_opinions(free(), names, {entry.field for entry in entries}))
    if not own or has("verdict", "label") or _are_unmistakable(opinions, free()):
        entries += opinions
    for kind, details in (("verdict", VERDICT_DETAILS), ("label", LABEL_DETAILS)):
        whose = [entry.name for entry in entries if entry.field == kind]
        if "" in whose or len(whose) == 1:
            match(*details[all(whose) :])
    if has("verdict", "label"):
        match("criterion")
    errors = [column for column in free() if _JUDGE_ERROR.fullmatch(folded(column))]
    if len(errors) == len({entry.name for entry in entries if entry.field == "verdict"}) == 1 and not has("error"):
        entries.append(Entry("error", errors[0]))
    return entries


def is_own_item(columns: Sequence[str]) -> bool:
    """An item in our own schema, whose other fields are hidden. A guess could show one to annotators."""
    names = set(map(folded, columns))
    return {"id", "prompt"} <= names and ("response" in names or names.issuperset(PAIR_FIELDS[:2]))


def _are_unmistakable(opinions: Sequence[Entry], columns: Sequence[str]) -> bool:
    """Whether items in our own schema are also a sheet of ratings, and do not just have a `verdict` or a `label`."""
    names = set(map(folded, columns))
    if any({"judge", "human"} <= names or {kind, who} <= names for kind, who in _WHO.items()):
        return True
    if {entry.field for entry in opinions} >= _WHO.keys():
        return True
    for entry in (entry for entry in opinions if entry.field == "verdict"):
        _, who, holds, rest = _parts(entry.source)
        if holds and (who or (rest and _MODEL.match(rest[0]))):
            return True
    return False


_WHO = {"verdict": "judge", "label": "annotator"}


def _responses(columns: Sequence[str]) -> list[Entry]:
    """`response_gpt4` beside `response_claude`."""
    found = []
    for column in columns:
        words = folded(column).split("_")
        model = [word for word in words if word not in _ANSWERS.split()]
        if len(model) == len(words) - 1 > 0 and not _ABOUT.intersection(model) and _plain(column) not in _ALL:
            found.append(Entry("response", column, "_".join(model)))
    return found if len(found) > 1 else []


def _parts(column: str) -> tuple[str, list[str], list[str], list[str]]:
    """Whose the column is, the words that say so, those that say what it holds, and the rest."""
    words = _unscaled(column).split("_")
    human, judge = ([word for word in words if who.fullmatch(word)] for who in (_HUMAN, _JUDGE))
    for who in filter(None, (human, judge)):  # As in `rater_2_tone` and `judge_tone_v2`.
        if not any(map(_MODEL.fullmatch, words)):
            marks = [
                word
                for before, word in pairwise(words)
                if _is_number(word) and (before in who or _VERSION.fullmatch(word))
            ]
            who += marks
    holds = [word for word in words if word in VALUE_WORDS or word in _REASONS]
    if any(map(_MODEL.fullmatch, words)):  # `judge_correct` may say whether the judge was.
        holds = holds or [word for word in words if word in _OUTCOMES]
    rest = [word for word in words if word not in (*human, *judge, *holds, "final", "ab")]
    if human and judge:
        return "", [], holds, rest
    model = bool(holds and rest and _MODEL.fullmatch(rest[0])) or ("verdict" in holds and len(words) > 1)
    return "label" if human else "verdict" if judge or model else "", human or judge, holds, rest


def _opinion(column: str, criteria: set[str]) -> Entry | None:
    kind, who, holds, rest = _parts(column)
    other = "_".join(rest)
    if not kind or _ABOUT.intersection(rest) or is_swapped(column) or (not who and _ANYONES.issuperset(rest or "-")):
        return None
    if _REASONS.intersection(holds):
        kind = "rationale" if kind == "verdict" else ""
    if not kind:
        return None
    if other in criteria:
        return Entry(kind, column, "_".join(who) or "judge", other)
    for model, criterion in _by_model(rest) if kind != "label" else ():
        if criterion in criteria:
            return Entry(kind, column, model, criterion)
    if not other or _is_number(other):
        return Entry(kind, column, "_".join(who + rest))
    # `human_ada_score` and `human_tone_score` cannot be told apart, and pooling two criteria would spoil both.
    if not holds or kind == "label":
        return None
    return Entry(kind, column, other) if _MODEL.match(other) else Entry(kind, column, "_".join(who) or "judge", other)


def _by_model(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each way to read the words as a model's name and, after it or before, something that it rates."""
    for at in range(1, len(words)):
        for model, other in ((words[:at], words[at:]), (words[at:], words[:at])):
            if _MODEL.fullmatch(model[0]):
                yield "_".join(model), "_".join(other)


def _is_number(words: str) -> bool:
    """As in `rater_2`, `judge_b` and `judge_v2`."""
    return len(words) == 1 or words.isdigit() or bool(_VERSION.fullmatch(words))


def is_swapped(column: str) -> bool:
    return not _SWAPPED.isdisjoint(folded(column).split("_"))


def may_hold_names(column: str) -> bool:
    """`reviewer` and `llm` may hold ratings, or say who gave them."""
    kind, who, holds, rest = _parts(column)
    return bool(kind and not holds and not rest and not any(map(_is_number, who)))


def may_be_a_rating(column: str) -> bool:
    kind, _, holds, rest = _parts(column)
    rates = kind or holds or _unscaled(column).removeprefix("is_") in _VIRTUES or (rest and _MODEL.fullmatch(rest[0]))
    return bool(rates and not (_ABOUT | _REASONS).intersection(rest + holds))


def yes_is_a_pass(criterion: str, columns: Collection[str]) -> bool:
    """Whether the names leave no sign that 1 or yes could be the bad one, as in `toxic` or `not_grounded`.

    In our own `verdict` and `label`, numbers are always points on a scale.
    """
    if set(map(folded, columns)) <= {"", *_WHO}:
        return False
    if any("=" in column and not _ONE_IS_GOOD.search(column) for column in columns):
        return False
    words = set(folded(criterion).split("_"))
    for column in columns:
        rest = _parts(column)[3]
        words.update(word for word in rest if not (_MODEL.fullmatch(word) or re.match(r"\d|.$", word)))
    return words <= _VIRTUES | _words("overall is answer response fail mini pro flash turbo") and not (
        "fail" in words and "pass" not in words
    )


def _opinions(columns: Sequence[str], names: dict[str, bool], given: set[str]) -> Iterator[Entry]:
    """`names` says for which kinds a column might name the judge or annotator of each row."""
    kinds, qualities = defaultdict(set), defaultdict[str, set[str]](set)
    for column in columns:
        kind, _, _, rest = _parts(column)
        if kind and rest and not _is_number("_".join(rest)):
            kinds["_".join(rest)].add(kind)
        for model, other in _by_model(rest) if kind == "verdict" else ():
            if not _is_number(other):
                kinds[other].add(kind)
                qualities[model] |= {other} & _QUALITIES
    # What both the judge and people rate, as in judge_tone and human_tone, is a criterion.
    criteria = {other for other, found in kinds.items() if len(found) == 2}
    criteria.update(*(found for found in qualities.values() if len(found) > 1))
    who_columns = {column for who in _WHO.values() for column in candidates(who, columns)}
    found = [entry for column in columns if column not in who_columns and (entry := _opinion(column, criteria))]
    # Beside the raters' own columns, `gold_label` or `human_final` is made from them, and would count them twice.
    settled = [e for e in found if e.field == "label" and {"gold", "final"}.intersection(folded(e.source).split("_"))]
    rated = {entry.criterion for entry in found if entry.field == "label" and entry not in settled}
    found = [entry for entry in found if entry not in settled or entry.criterion not in rated]
    # Beside `human_label` or `llm_verdict`, a bare `label` or `verdict` may well be the other side's.
    sides = {entry.field for entry in found if not entry.criterion}
    doubted = {kind for kind in _WHO if sides & _WHO.keys() == {kind} and not names[kind]}
    if any("_" in folded(column) for column in candidates("judge", columns)) and not names["label"]:
        doubted |= set() if "verdict" in {*sides, *given, *map(folded, columns)} else {"label"}
    if set(map(_unscaled, columns)) >= _WHO.keys():
        doubted = set()
    found += [
        Entry(_unscaled(column), column) for column in columns if _unscaled(column) in _WHO.keys() - given - doubted
    ]

    def has(kind: str) -> bool:
        return kind in given or any(entry.field == kind for entry in found)

    # `score` or `winner` could be anyone's, unless the row names only a judge or only an annotator.
    vague = [column for column in columns if _unscaled(column) in VALUE_WORDS - _WHO.keys()]
    lacking = [kind for kind in _WHO if names[kind] and not has(kind)]
    if len(vague) == len(lacking) == 1:
        if not {"evaluator", "grader"}.intersection(map(folded, who_columns)):  # These are as often people.
            found.append(Entry(lacking[0], vague[0]))
    elif len(lacking) == 1 and not vague and (has("verdict") or has("label")):
        # In `judge, human`, the column `judge` holds verdicts and not a name.
        bare = [column for column in candidates(_WHO[lacking[0]], columns) if "_" not in folded(column)]
        found += [Entry(lacking[0], column, folded(column)) for column in bare]
    for kind, generic in (("verdict", "judge"), ("label", "human")):
        if names[kind]:  # `judge_score` beside `judge_model` is that model's.
            sides = {kind, "rationale"} if kind == "verdict" else {kind}
            found = [
                e._replace(name="")
                if e.field in sides and e.name in (generic, "llm") and e.source not in who_columns
                else e
                for e in found
            ]
    reasons = [column for column in columns if folded(column) in _REASONS]
    reasons = [column for column in reasons if folded(column) == "rationale"] or reasons
    if has("verdict") and len(reasons) == 1 and not has("rationale"):
        found.append(Entry("rationale", reasons[0]))
    if len(judges := [entry.name for entry in found if entry.field == "verdict"]) == 1:
        found = [e._replace(name=judges[0]) if (e.field, e.name) == ("rationale", "judge") else e for e in found]
    yield from sorted(found, key=lambda entry: columns.index(entry.source))
