"""Model output as HTML. Nothing in it runs, nothing is fetched, and no word of it vanishes."""

import html
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cache, lru_cache
from typing import Any

import msgspec
import nh3
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin

_MAX_MARKDOWN = 300_000
_MAX_HIGHLIGHTED = 20_000
_MAX_FORMULA = 4000
_MAX_DIFF_PIECES = 6000

_FORMULA = re.compile(
    r"\$\$(.+?)\$\$|\\\[(.+?)\\\]|\\\((.+?)\\\)|(?<![\w=])\$([^\s$](?:[^$\n]*[^\s$])?)\$(?![\w{(])", re.DOTALL
)
# What Markdown would eat, though it was hardly meant as Markdown: 2*3*4, __init__, C:\_me, and a link with no text.
_LITERAL = re.compile(
    r"(?<=[A-Za-z0-9])\*(?=[A-Za-z0-9(])|(?<=[a-z0-9)])\*\*?(?=[0-9(])|__[a-z_]+__|(?<=[\w:])\\|\[(?=\s*\])"
)
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# The converter runs these environments' lines together, and browsers draw no enclosure but the box that we style.
_LINES = re.compile(r"(\\begin|\\end)\{(?:aligned|gathered|gather\*?)\}")
_LINE_GAP = re.compile(r"(?<=\\\\)\[[\d.]+(?:pt|em|ex|mm|cm)\]")
_MISDRAWN = re.compile(r'linebreak=|<menclose (?!notation="box")')

_HTML = {"p", "br", "hr", "em", "strong", "s", "a", "code", "pre", "span", "div", "blockquote", "ul", "ol", "li"}
_HTML |= {"h1", "h2", "h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td"}
_MATH = {"math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "msub", "msup", "msubsup", "mfrac", "msqrt", "mroot"}
_MATH |= {"mover", "munder", "munderover", "mtable", "mtr", "mtd", "mstyle", "mpadded", "menclose"}
_MATH_ATTRIBUTES = {"display", "stretchy", "fence", "form", "mathvariant", "linethickness", "displaystyle", "accent"}
_MATH_ATTRIBUTES |= {"columnalign", "tabindex"}
_cleaner = nh3.Cleaner(
    tags=_HTML | _MATH,
    attributes={"a": {"href", "title"}, "ol": {"start"}, "li": {"value"}, "span": {"class"}, "div": {"class"}}
    | {"*": {"dir"}, "pre": {"tabindex"}, "table": {"tabindex"}, "mspace": {"width"}}
    | dict.fromkeys(_MATH - {"mspace"}, _MATH_ATTRIBUTES),
    set_tag_attribute_values={"a": {"target": "_blank"}},
    url_schemes={"http", "https", "mailto"},
)


def render(text: str) -> SafeString:
    if len(text) > _MAX_MARKDOWN:
        return mark_safe(f'<div class="verbatim">{html.escape(text)}</div>')
    rendered = _markdown(tables=True).render(text)
    # Markdown drops a row's cells past the header's count.
    if "<table" in rendered and _words(re.sub(r"\$.*?\$|\\\(.*?\\\)", "", text)) - _words(rendered):
        rendered = _markdown(tables=False).render(text)
    return mark_safe(_cleaner.clean(rendered))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text))


@cache
def _markdown(*, tables: bool) -> MarkdownIt:
    # Link definitions and entities would vanish, and an image would tell its host that the item was viewed.
    parser = MarkdownIt("js-default", {"breaks": True}).disable(["reference", "entity", "image"])
    if not tables:
        parser.disable("table")
    parser.validateLink = lambda url: url.lower().startswith(("http://", "https://", "mailto:"))  # type: ignore[method-assign]
    parser.use(dollarmath_plugin, allow_labels=False).disable("math_inline")
    parser.inline.ruler.before("escape", "formula", _inline_math)
    parser.inline.ruler.before("escape", "literal", _literal)
    parser.core.ruler.push("direction", _direction)
    parser.add_render_rule("table_open", _table)
    for name in ("math_inline", "math_block"):
        parser.add_render_rule(name, _formula)
    parser.add_render_rule("fence", _code)
    parser.add_render_rule("list_item_open", _list_item)
    return parser


def _inline_math(state: StateInline, silent: bool) -> bool:
    found = _FORMULA.match(state.src, state.pos, min(state.posMax, state.pos + _MAX_FORMULA))
    if found and not silent:
        token = state.push("math_block" if found[0].startswith(("$$", "\\[")) else "math_inline", "math", 0)
        token.content = found[found.lastindex or 0]
    state.pos = found.end() if found else state.pos
    return bool(found)


def _literal(state: StateInline, silent: bool) -> bool:
    found = _LITERAL.match(state.src, state.pos, state.posMax)
    if found and not silent:
        state.pending += found[0]
    state.pos = found.end() if found else state.pos
    return bool(found)


def _direction(state: StateCore) -> None:
    """A block runs right to left if two in five of its words do. Browsers go by the first, which can be a name."""
    if not _RIGHT_TO_LEFT.search(state.src):
        return
    open_blocks: list[tuple[Token, list[bool]]] = []
    for token in state.tokens:
        if token.nesting > 0:
            open_blocks.append((token, []))
        elif token.nesting < 0:
            block, words = open_blocks.pop()
            if words and block.tag not in ("thead", "tbody", "tr"):
                block.attrSet("dir", "rtl" if sum(words) >= 0.4 * len(words) else "ltr")
        else:
            text = " ".join(child.content for child in token.children or [] if child.type == "text")
            found = [bool(_RIGHT_TO_LEFT.search(word)) for word in text.split() if any(map(str.isalpha, word))]
            for _, words in open_blocks:
                words += found


def _formula(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """As MathML, or as its source if the conversion fails or could hide part of it."""
    from latex2mathml.converter import convert

    source = tokens[index].content
    as_source = f"<code>{html.escape(source)}</code>"
    if len(source) > _MAX_FORMULA or re.search(r"(?<!\\)%|phantom|\\href|\\(new|renew|def)|<[^<>]*>", source):
        return as_source
    display = "inline" if tokens[index].type == "math_inline" else "block"
    try:
        mathml = convert(_LINES.sub(r"\1{align*}", _LINE_GAP.sub("", source)), display=display)
    except Exception:  # The converter raises many kinds of error on malformed LaTeX.
        return as_source
    if _MISDRAWN.search(mathml) or not set(re.findall(r"</?([^\s/>]+)", mathml)) <= _MATH:
        return as_source
    return mathml.replace('display="block"', 'display="block" tabindex="0"', 1)


def _code(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    from pygments import highlight
    from pygments.formatters import HtmlFormatter

    code, info = tokens[index].content, tokens[index].info.strip()
    lexer = _lexer(info.split()[0].lower()) if info and len(code) <= _MAX_HIGHLIGHTED else None
    body = highlight(code, lexer, HtmlFormatter(nowrap=True, classprefix="t-")) if lexer else html.escape(code)
    if body.count("\n") > 1 and len(code) <= _MAX_HIGHLIGHTED:  # Numbers tell a new line from a wrapped one.
        body = re.sub(r"(?m)^.*\n", r'<span class="line">\g<0></span>', body)
    caption = f'<div class="language">{html.escape(info)}</div>' if info else ""
    return f'{caption}<pre tabindex="0"><code>{body}</code></pre>'


@lru_cache(128)
def _lexer(language: str) -> Any:
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


def _list_item(renderer: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """Keeps the model's own numbering: Markdown would silently repair a miscount."""
    value = f' value="{tokens[index].info}"' if tokens[index].info else ""
    return f"<li{value}{renderer.renderAttrs(tokens[index])}>"


def _table(renderer: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """A wide table scrolls, as code and formulas do, so the keyboard must be able to reach it."""
    return f'<table tabindex="0"{renderer.renderAttrs(tokens[index])}>'


def readable_json(text: str) -> str:
    """A tool's JSON with its letters unescaped, and indented if it is long. Numbers and keys stay as written."""

    def unescaped(string: re.Match[str]) -> str:
        return msgspec.json.encode(msgspec.json.decode(string[0])).decode()

    try:
        laid_out = msgspec.json.format(text, indent=2 if 80 < len(text) <= _MAX_HIGHLIGHTED else 0)
        if len(laid_out) > 10 * len(text):  # Nested so deeply that it would be mostly spaces.
            return text
        return re.sub(r'"(?:[^"\\]|\\.)*"', unescaped, laid_out)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return text


def differences(first: str, second: str) -> list[SafeString]:
    """Both texts verbatim, with what the other lacks marked: word by word, or line by line when they are long."""
    sides = [re.findall(r"\s+|\w+\s*|\S\s*", text) for text in (first, second)]
    if max(map(len, sides)) > _MAX_DIFF_PIECES:
        sides = [text.splitlines(keepends=True) for text in (first, second)]
    marked: list[list[str]] = [[], []]
    left, right = ([piece.strip() for piece in side] for side in sides)
    matcher = SequenceMatcher(None, left, right)
    for change, *ends in matcher.get_opcodes():
        for side, (start, end) in enumerate((ends[:2], ends[2:])):
            piece = html.escape("".join(sides[side][start:end]))
            marked[side].append(f"<mark>{piece}</mark>" if piece and change != "equal" else piece)
    return [mark_safe("".join(pieces)) for pieces in marked]
