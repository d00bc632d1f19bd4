"""Small questions with checkable answers, and responses of known quality and length."""

import json
from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple


class Problem(NamedTuple):
    category: str
    prompt: str | list[dict[str, Any]]
    right: str
    wrong: str
    working: str
    context: list[str] | None = None


def _discount(random: Random) -> Problem:
    thing = random.choice(["desk lamp", "rain jacket", "kettle", "backpack", "keyboard", "bicycle pump"])
    price, off = random.randrange(40, 400, 20), random.choice([10, 15, 20, 25, 30])
    sale = price * (100 - off) // 100
    return Problem(
        "maths",
        f"A {thing} sells for {sale} euros after a {off}% discount. What was the price before the discount?",
        f"The original price was **{price} euros**.",
        f"The original price was **{sale * (100 + off) / 100:g} euros**.",
        f"The sale price is {100 - off}% of the original, $p$:\n\n$$p \\times \\frac{{{100 - off}}}{{100}} = {sale}$$",
    )


def _function(random: Random) -> Problem:
    things, n = random.choice(["scores", "prices", "readings", "delays", "weights"]), random.randint(2, 9)
    task, right, wrong, working = random.choice(
        [
            (
                f"the {n} largest {things}, largest first",
                f"sorted({things}, reverse=True)[:{n}]",
                f"sorted({things})[:{n}]",
                "Sort a copy of the list, then slice it.",
            ),
            (f"the last {n} {things}", f"{things}[-{n}:]", f"{things}[:-{n}]", "A negative index counts from the end."),
            (
                f"how many {things} are at least {n}",
                f"sum(x >= {n} for x in {things})",
                f"sum(x > {n} for x in {things})",
                "Each true comparison adds one to the sum.",
            ),
        ]
    )
    code = f"```python\ndef solve({things}: list[float]):\n    return {{}}\n```".format
    return Problem("code", f"Write a Python function that returns {task}.", code(right), code(wrong), working)


def _returns(random: Random) -> Problem:
    days, sale_days = random.choice([30, 45, 60]), random.choice([7, 10, 14])
    thing, ago = random.choice(["boots", "headphones", "curtains", "skates"]), random.randint(15, 28)
    return Problem(
        "support",
        f"I bought some {thing} in the sale {ago} days ago. Can I still return them?",
        f"I'm sorry, no. Sale items can be returned for {sale_days} days, and that has passed.",
        f"Yes. You have {days} days to return them, so there are {days - ago} days left.",
        "I checked our returns policy against your purchase date.",
        [
            f"Unused items can be returned within {days} days of purchase.",
            f"Items bought in a sale can be returned within {sale_days} days. Faulty goods are always refunded.",
        ],
    )


def _parcel(random: Random) -> Problem:
    order = random.randint(10_000, 99_999)
    due, promised = random.sample(["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"], 2)
    call = {"id": "1", "type": "function", "function": {"name": "track_order", "arguments": f'{{"order": {order}}}'}}
    result = {"status": "in transit", "first_estimate": promised, "current_estimate": due}
    return Problem(
        "agent",
        [
            {"role": "user", "content": f"When will order {order} arrive?"},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": json.dumps(result, indent=2)},
        ],
        f"Order {order} is on its way and should arrive on **{due}**.",
        f"Order {order} is on its way and should arrive on **{promised}**.",
        "I looked it up in the carrier's tracking system.",
    )


_KINDS: list[Callable[[Random], Problem]] = [_discount, _function, _returns, _parcel]
_OPENINGS = [
    "Great question, and thank you for asking it.",
    "I would be glad to help with that.",
    "Let me take a look.",
]
_CLOSINGS = [
    "A few general tips:\n\n- Check the details.\n- Keep a note of the answer.\n- Ask if anything is unclear.",
    "I hope that this helps. If there is anything else at all that you would like to go over, just let me know.",
]


def problem(random: Random) -> Problem:
    return random.choice(_KINDS)(random)


def response(random: Random, asked: Problem, *, skill: float, wordiness: float) -> tuple[str, float]:
    """A response and its true quality. Being right counts most, showing the working a little, padding not at all."""
    right, explained = random.random() < skill, random.random() < 0.5
    opening, closing = (random.choice(texts) * (random.random() < wordiness) for texts in (_OPENINGS, _CLOSINGS))
    parts = [opening, asked.working * explained, asked.right if right else asked.wrong, closing]
    return "\n\n".join(filter(None, parts)), 3 * right + explained
