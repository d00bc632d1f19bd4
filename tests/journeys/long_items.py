"""Long pairs with code, maths, tool calls and right-to-left text. In each, one response is right."""

import json
from random import Random

FILLER = (
    "It helps to take this one step at a time, since the edge cases are where such things go wrong. We start from "
    "what is given, state each assumption as it is needed, and check the result against a small example at the end."
)


def _code(n, right):
    body = "\n".join(
        f"    rows = [row for row in rows if row.get('column_{k}') is not None and row['column_{k}'] >= limits[{k}]]"
        for k in range(14)
    )
    code = f"def top(rows: list[dict], limits: list[int]) -> list[dict]:\n    # Drop what is incomplete\n{body}\n"
    code += f"    return sorted(rows, key=score, reverse={right})[:{n}]"
    table = "| Input | Output | Why |\n|---|---|---|\n| `[]` | `[]` | Nothing to sort |\n| `[a]` | `[a]` | One row |"
    return f"## Approach\n\n{FILLER}\n\n```python\n{code}\n```\n\n{table}\n\n- Runs in $O(n \\log n)$\n- Uses `sorted`"


def _maths(n, right):
    steps = "\n\n".join(
        f"**Step {k}.** {FILLER}\n\n"
        f"$$\\sum_{{i=1}}^{{{n}}} i^{k} = \\int_0^{{{n}}} \\frac{{x^{k}}}{{\\sqrt{{1+x}}}}\\,dx"
        " + a_1 + a_2 + a_3 + a_4 + a_5 + a_6 + a_7 + a_8$$"
        for k in (1, 2, 3)
    )
    system = "\\[\n\\begin{aligned}\n2S &= n(n+1) \\\\\nS &= \\frac{n(n+1)}{2}\n\\end{aligned}\n\\]"
    matrix = "\\(A = \\begin{pmatrix} 1 & 2 \\\\ 3 & 4 \\end{pmatrix}\\)"
    total = n * (n + 1) // 2 + (not right)
    return f"{steps}\n\n{system}\n\nWith {matrix}, $x < y$ and $y > 0$, it costs $5 or $6.\n\n$$\\boxed{{{total}}}$$"


def _agent(n, right):
    found = {"order": n, "city": "Zürich", "events": [{"day": day, "at": "depot", "ok": True} for day in range(12)]}
    call = {"function": {"name": "track_order", "arguments": json.dumps({"order": n + (not right), "city": "Zürich"})}}
    return [
        {"role": "assistant", "content": "Let me look that up.", "tool_calls": [call]},
        {"role": "tool", "content": json.dumps(found)},
        {"role": "assistant", "content": f"Your order is at the depot. {FILLER}"},
    ]


def _arabic(n, right):
    paragraph = (
        "تعتمد الإجابة على عدد العناصر في القائمة، ويمكن حسابها باستخدام الدالة `len(items)` في لغة Python. " * 3
    )
    steps = "1. افتح الملف `data.csv` أولاً.\n2. احسب المجموع $a + b = c$ لكل صف.\n3. Python تطبع النتيجة في النهاية."
    table = "| العنصر | العدد |\n|---|---|\n| تفاح | 12 |\n| برتقال | 7 |"
    code = "```python\nprint(len(items))\n```"
    quotation, result = "> שלום, זהו ציטוט בעברית.", f"النتيجة {n + (not right)}."
    return "\n\n".join(["### الحل", paragraph, steps, quotation, table, code, result])


def _prompt(kind, n):
    if kind is _agent:
        system = {"role": "system", "content": "You are the shop's assistant.\n\n" + "\n\n".join([FILLER] * 8)}
        return [system, {"role": "user", "content": f"Where is order {n}?"}]
    if kind is _arabic:
        return f"كم عدد العناصر في قائمة طولها {n}؟ اشرح الخطوات."
    return f"Return the best {n} rows. {FILLER}" if kind is _code else f"Find $\\sum_{{i=1}}^{{{n}}} i$."


def pairs(count):
    """The items, and for each id the response that is right. A right one ends with a tick, so a test can tell."""
    random, items, truth = Random(3), [], {}
    for n in range(1, count + 1):
        kind, best = (_code, _maths, _agent, _arabic)[n % 4], random.choice("ab")
        item = {"id": f"{kind.__name__[1:]}-{n}", "prompt": _prompt(kind, n)}
        if kind is _code:
            item["context"] = [f"Style guide, part {k}. {FILLER}" for k in range(1, 9)]
        for side in "ab":
            response, ending = kind(n, side == best), "\n\nDone ✓" if side == best else "\n\nDone."
            if kind is _agent:
                response[-1]["content"] += ending
            item[f"response_{side}"] = response if kind is _agent else response + ending
        items.append(item)
        truth[item["id"]] = best
    return items, truth
