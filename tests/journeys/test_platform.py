"""A platform engineer feeds items in daily through the API, and gates a release on the judge's kappa.

Their script is the one in docs/reference.md. The judge's model and the annotators are simulated.
"""

import re
from pathlib import Path
from types import SimpleNamespace

import httpx

from tests.judging import servers

REFERENCE = Path(__file__).resolve().parents[2] / "docs" / "reference.md"
ITEMS, LABELS = 80, 60


def script():
    names = {}
    exec(re.search(r"^```python\n(.*?)^```", REFERENCE.read_text(), re.MULTILINE | re.DOTALL)[1], names)
    return SimpleNamespace(**names)


def items(day, misleading):
    """Ids start again each day. Half the responses are right, and the first `misleading` fool the judge."""
    return [
        {"id": str(n), "prompt": f"Ticket {n} of {day}", "response": ("Right", "Wrong")[n % 2] + "!" * (n < misleading)}
        for n in range(ITEMS)
    ]


def grader(call):
    response = call.slot("response")
    return f"Verdict: [[{'pass' if ('Right' in response) != ('!' in response) else 'fail'}]]"


def label(annotators):
    """They take turns until the day's budget is spent."""
    for turn in range(LABELS):
        person = annotators[turn % len(annotators)]
        task = person.post("/projects/support/next").json()["task"]
        value = "pass" if "Right" in task["responses"][0] else "fail"
        person.post(f"/tasks/{task['id']}/label", json={"values": {"overall": value}}).raise_for_status()
    assert "budget is spent" in annotators[0].post("/projects/support/next").json()["reason"]


def test_a_release_waits_for_the_days_labels_and_stops_when_the_judge_gets_worse(install):
    mine = script()
    token = install.run("token", "ci@example.com", "--project", "support", "--role", "lead").strip()
    install.seed("support")
    with servers.Mock(grader) as mock, install.serving() as url:
        install.run("endpoint", "ours", "--provider", "openai", "--base-url", f"{mock.url}/v1", "--project", "support")
        assert "/projects/PROJECT/gate" in httpx.get(f"{url}/api/v1/", follow_redirects=True).text
        api = mine.connect(url, "support", token)
        annotators = [install.client(secret) for secret in install.annotator_tokens("support", 2)]
        mine.read(api.post("/records", json={"batch": "monday", "items": items("monday", 2)}))
        mine.read(api.post("/judges", json={"name": "grader", "endpoint": "ours", "model": "mock-1", "samples": 1}))
        # The learned order would depend on when the worker refits it.
        mine.read(api.patch("/settings", json={"budget": LABELS, "overlap": 0, "strategy": "random"}))

        for day in ("monday", "tuesday", "wednesday"):
            assert mine.feed(api, day, items(day, 2))["state"] == "done"
            assert "Too little data to tell" in mine.objections(api)[-1]
            label(annotators)
            assert mine.objections(api) == []
        assert len(mock.calls) == 3 * ITEMS

        thursday = items("thursday", 26)
        mine.read(api.post("/records", json={"batch": "thursday", "items": thursday}))
        assert mine.objections(api) == ["The judge has not been run on 80 of the 80 items. Run it first."]
        mine.feed(api, "thursday", thursday)
        label(annotators)
        assert mine.objections(api) == ["The newest batch's estimate is below the limit."]
        limit = {"min": {"kappa": 0.6}}
        assert mine.read(api.post("/gate", json=limit))["passed"]
        assert api.post("/records", json={"bacth": "friday", "items": thursday}).status_code == 422
        assert api.post("/gate?batch=thursday", json=limit).status_code == 422

        assert mine.read(api.get("/batches"))[0] == {"name": "thursday", "size": ITEMS, "tasks_done": LABELS}
        changed = [
            [c["after"]["name"] for c in period["changes"]] for period in mine.read(api.get("/drift"))["periods"]
        ]
        assert changed[:3] == [[], [], []] and "accuracy" in changed[3]
    in_ci = install.attempt("gate", "support", "--min", "kappa=0.6", "--newest")
    assert in_ci.returncode == 1 and "FAIL grader on overall in thursday: kappa is 0." in in_ci.stdout
