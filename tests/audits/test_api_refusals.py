import pytest
from django.test import Client

from calibrate.api import api as described
from tests import data

P = "/api/v1/projects/p"
LIMIT = '{"min": {"kappa": 0.6}}'


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("GET", "/gate", "", 405, "Use POST"),
        ("POST", "/gates", LIMIT, 404, "/api/v1/docs"),
        ("POST", "/gate?batch=today", LIMIT, 422, "no query parameter 'batch'. It takes none. Other settings go in"),
        ("GET", "/report?bacth=today", "", 422, "It takes: judge, batch."),
        ("GET", "/runs/1?x=1", "", 422, "no query parameter 'x'"),
        ("POST", "/gate", '{"kappa": 0.6}', 422, "no field 'kappa'"),
        ("POST", "/gate", '{"min": {"kappa": "high"}}', 422, "'min.kappa': Input should be a valid number"),
        ("POST", "/gate", "{'min': 1}", 400, "Send a JSON object"),
        ("POST", "/simulate", '{"judge": ["a\\u0000"], "runs": 1000}', 422, "remove the null"),
        ("GET", "/comparison", "", 422, "'other' is missing"),
    ],
)
def test_a_slip_is_refused_with_what_to_do(db, api, method, path, body, status, words):
    reply = api(data.load(data.pairs(1))).generic(method, P + path, body, "application/json")
    assert reply.status_code == status and words in reply.json()["error"]


def test_the_docs_page_needs_no_account_and_shows_every_call(db):
    page = Client().get("/api/v1/docs").text
    assert Client().get("/api/v1/")["Location"] == "docs"
    calls = [path for path, methods in described.get_openapi_schema()["paths"].items() for _ in methods]
    assert page.count("<summary><span") == len(calls)
    assert "/projects/PROJECT/gate" in page and "<code>labels_random</code>" in page
