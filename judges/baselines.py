"""Two judges that cost nothing, to show what a model adds: exact match, and contains."""

import re
import unicodedata

from annotations.texts import Text, Texts, turn_text, turns

# Scripts without spaces between words start at U+0E00 (Thai) and have no word boundaries to respect.
_LETTER = r"[^\W\u0e00-\U0010ffff]"


def _normal(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".!。")


def matches(mode: str, response: Text, reference: str) -> bool:
    """Case, spacing and a closing full stop do not count. `4` is contained in neither `42`, `4.5` nor `-4`."""
    given = _normal(response if isinstance(response, str) else turn_text(turns(response)[-1]))
    wanted = _normal(reference) or reference.strip()
    if mode == "exact_match":
        return given == wanted
    before = rf"(?<!{_LETTER})" if re.match(_LETTER, wanted) else ""
    after = rf"(?!{_LETTER})" if re.match(_LETTER, wanted[-1]) else ""
    before += r"(?<!\d[.,])(?<!^-)(?<!\W-)" * wanted[0].isdigit()
    after += r"(?![.,]\d)" * wanted[-1].isdigit()
    return re.search(before + re.escape(wanted) + after, given) is not None


def verdict(mode: str, texts: Texts, separator: str = "") -> str:
    """Pass or fail; of a pair, the response that alone matches, or else a tie. `separator` parts accepted answers."""
    accepted = list(filter(str.strip, texts.reference.split(separator) if separator else [texts.reference]))
    found = [any(matches(mode, response, answer) for answer in accepted) for response in texts.responses]
    if len(found) == 1:
        return "pass" if found[0] else "fail"
    return "tie" if found[0] == found[1] else "a" if found[0] else "b"
