import html
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotations import rich_text, texts


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.text, self.tags, self.attributes = "", set(), {}
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= dict(attributes)

    def handle_data(self, text):
        self.text += text


@pytest.mark.parametrize(
    "text",
    [
        "<thinking>x</thinking>",
        "<script>alert(1)</script>",
        "a < b && c > d",
        "<!-- hidden -->",
        "&lt;b&gt; &amp;",
        "[1]: https://example.com/source",
        "[click](javascript:alert(1))",
        "2*3*4 and x**2 + y**2",
        "__init__ sets PATH=$HOME/bin:$PATH",
        "C:\\Users\\_me",
        "[](https://example.com/x)",
        "It costs $5 or $10.",
        "Привет 你好 مرحبا 🙂",
    ],
)
def test_the_reader_sees_these_characters(text):
    page = Page(rich_text.render(text))
    assert page.text.strip() == text
    assert page.tags == {"p"}


def test_markdown_code_and_maths_are_drawn():
    page = Page(
        rich_text.render("**Bold** $x^2$ and \\(y_1\\)\n\n```python\ndef f(): pass\n```\n\n|a|b|\n|-|-|\n|1|2|")
    )
    assert {"strong", "math", "msup", "msub", "pre", "span", "table"} <= page.tags


@pytest.mark.parametrize("name", ["aligned", "gathered", "align*", "split"])
def test_a_derivation_keeps_its_lines(name):
    markup = rich_text.render(f"$$\\begin{{{name}}}a &= b \\\\[4pt] c &= d\\end{{{name}}}$$")
    assert (markup.count("<mtr>"), Page(markup).text.strip()) == (2, "a=bc=d")


@pytest.mark.parametrize("formula", ["\\cancel{3} 4", "a \\\\ b"])
def test_a_formula_that_would_be_drawn_wrongly_shows_its_source(formula):
    assert Page(rich_text.render(f"$${formula}$$")).text.strip() == formula


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("Python تطبع النتيجة في النهاية.", '<p dir="rtl">'),
        ("مرحبا is how to say hello.", '<p dir="ltr">'),
        ("1. הריצו `git status --short --branch`", '<ol dir="rtl">\n<li value="1" dir="rtl">'),
        ("Hello.", "<p>"),
    ],
)
def test_a_block_runs_the_way_of_its_words(text, start):
    assert rich_text.render(text).startswith(start)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ('{"city":"Z\\u00fcrich","n":1.10,"n":1e400}', '{"city": "Zürich", "n": 1.10, "n": 1e400}'),
        ('{"cut": "off', '{"cut": "off'),
        ('["\\ud800"]', '["\\ud800"]'),
        ("[" * 5000, "[" * 5000),
        ("[" * 200 + "]" * 200,) * 2,
    ],
    ids=["as written", "cut off", "half a character", "too deep to read", "too deep to indent"],
)
def test_a_tools_json_is_made_readable_but_never_repaired(written, shown):
    assert rich_text.readable_json(written) == shown


def test_nothing_is_fetched_and_a_formula_cannot_carry_markup():
    page = Page(rich_text.render("![alt](https://example.com/a.png) $\\text{<img src=x onerror=y>}$"))
    assert "img" not in page.tags
    assert "<img src=x onerror=y>" in page.text


def test_numbering_the_lines_of_code_changes_no_character():
    code = 'def f():\n    """One\n\n    <two>"""\n\treturn 1\n'
    markup = rich_text.render(f"```python\n{code}```")
    assert (Page(markup).text, markup.count('class="line"')) == (f"python{code}", 5)


def test_a_miscounted_list_and_a_ragged_table_are_not_repaired():
    assert '<li value="7">' in rich_text.render("1. one\n7. two")
    assert "surplus" in rich_text.render("|a|b|\n|-|-|\n|1|2|surplus|")


PIECES = [
    "*",
    "_",
    "`",
    "```",
    "\n",
    "\n\n",
    "|",
    "|-|-|\n",
    "<",
    ">",
    "<a href=",
    "[",
    "](",
    ")",
    "]: ",
    "![",
    "# ",
    "> ",
    "1. ",
    "שלום",
    " ",
]


@given(st.lists(st.sampled_from([*PIECES, "word", "word", "word"]), max_size=25))
def test_no_word_vanishes_and_nothing_runs(pieces):
    text = "".join(f" w{n}x " if piece == "word" else piece for n, piece in enumerate(pieces))
    markup = rich_text.render(text)
    assert all(word in markup for word in re.findall(r"w\d+x", text))
    assert Page(markup).attributes.keys() <= {"class", "tabindex", "start", "value", "dir"}


@given(st.text(), st.text())
def test_differences_keep_both_texts_whole(first, second):
    marked = rich_text.differences(first, second)
    assert [html.unescape(re.sub("</?mark>", "", side)) for side in marked] == [first, second]


def test_differences_mark_only_what_differs():
    assert rich_text.differences("It is on Friday.", "It is on Monday.")[0] == "It is on <mark>Friday</mark>."


def test_a_conversation_shows_tools_but_not_who_wrote_it():
    messages = [
        {
            "role": "assistant",
            "model": "secret",
            "tool_calls": [{"id": "call_1", "function": {"name": "f", "arguments": "1"}}],
        },
        {"role": "assistant", "content": [{"type": "tool_use", "id": "toolu_1", "name": "g", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "done"}]},
    ]
    assert (
        texts.plain(messages) == "assistant: [tool call] f 1\n\nassistant: [tool call] g {}\n\nuser: [tool result] done"
    )
