"""A few numbers that an item's words give, whatever it is about."""

import re

from annotations.texts import Text, Texts, plain

TRAITS = ("supported", "complete", "echo", "variety", "alike")
_WORD = re.compile(r"[\u3040-\u9fff]|\w+")  # Chinese and Japanese have no spaces: a character is a word.
_READ = 4000
_ASCII = bytes(code if _WORD.match(chr(code)) else ord(" ") for code in range(256))


def _words(text: Text) -> list[str]:
    start = plain(text)[:_READ].casefold()
    # The same words either way. Splitting is several times as fast as the pattern.
    return start.encode().translate(_ASCII).decode().split() if start.isascii() else _WORD.findall(start)


def _share(part: set[str], of: set[str]) -> float:
    return len(part & of) / max(len(of), 1)


def traits(texts: Texts) -> list[float]:
    """In the order of TRAITS. The first four are the response's or, for a pair, a's less b's.

    They are the share of its words that the reference (or else the context) holds, the share of the reference's and
    of the prompt's words that it holds, and how little it repeats itself. The last is how alike a pair's two are.
    """
    prompt, source = set(_words(texts.prompt)), set(_words(texts.reference or " ".join(texts.passages)))
    found, seen = [], []
    for response in texts.responses:
        words = _words(response)
        seen.append(own := set(words))
        found.append([_share(source, own), _share(own, source), _share(own, prompt), len(own) / max(len(words), 1)])
    if len(found) == 1:
        return [*found[0], 0.0]
    both = len(seen[0] & seen[1])
    return [*(a - b for a, b in zip(*found, strict=True)), both / max(len(seen[0]) + len(seen[1]) - both, 1)]
