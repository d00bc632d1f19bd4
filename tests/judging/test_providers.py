"""Each provider's own SDK against the mock."""

from email.utils import formatdate
from time import time

import pytest

from annotations.errors import InputError
from judges import endpoints
from judges.models import Answer, Endpoint, Summary, Verdict
from judges.prices import Tariff, Usage
from judges.providers import client
from tests import data, services
from tests.judging.fixtures import define, run
from tests.judging.servers import KEY, PROVIDERS, Say, prefers_apple

pytestmark = pytest.mark.django_db
each_provider = pytest.mark.parametrize("provider", PROVIDERS)
PATHS = {
    "openai": "/v1/chat/completions",
    "azure": "/openai/deployments/mock-1/chat/completions?api-version=",
    "anthropic": "/v1/messages",
    "bedrock": "/model/mock-1/invoke",
    "vertex": "/v1/projects/p/locations/europe-west1/publishers/anthropic/models/mock-1:rawPredict",
}


def once(mock, provider, items=1, **options):
    return run(define(data.load(data.singles(items)), mock, provider=provider, samples=1, **options))


@each_provider
def test_a_call_reaches_the_providers_address_with_its_key(mock, provider):
    once(mock, provider, structured=True)
    (call,) = mock.calls
    assert call.path.startswith(PATHS[provider]) and any(KEY in value for value in call.headers.values())
    assert not {"n", "temperature", "logprobs"} & set(call.body) and '"enum": ["pass", "fail"]' in str(
        call.body
    ).replace("'", '"')
    assert Answer.objects.values_list("input_tokens", "output_tokens").get() == (100, 20)


@each_provider
def test_a_rate_limit_is_waited_out(mock, provider):
    limited = Say("Slow down", status=429, headers={"Retry-After": "0.4"})
    mock.script = lambda call: prefers_apple(call) if call.number else limited
    once(mock, provider)
    assert mock.calls[1].time - mock.calls[0].time >= 0.4 and Verdict.objects.get().value == "pass"


FAULTS = {"500": Say("Oops", status=500), "garbage": Say(raw=b"\xff<html>"), "wrong shape": Say(raw=b'{"choices": []}')}


@each_provider
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_tried_again_and_is_never_a_verdict(mock, provider, fault):
    mock.script = lambda call: FAULTS[fault] if "Question 0" in call.user or not call.repeat else prefers_apple(call)
    assert once(mock, provider, items=2).progress["failed"] == 1 and len(mock.calls) == 3 + 2
    assert list(Verdict.objects.values_list("item__key", "value")) == [("item-1", "pass")]


@each_provider
def test_a_time_out_is_a_failure(mock, provider):
    mock.script = lambda call: Say("[[pass]]", delay=5)
    once(mock, provider, endpoint={"timeout": 0.2})
    assert "within 0.2 seconds" in Answer.objects.get(status="failed", cost_usd=None).reply
    assert not Verdict.objects.exists()


UNREAD = {
    "refused": Say("I will not say [[pass]]", stop="refusal"),
    "truncated": Say("It may be [[pass]]", stop="length"),
    "unparsed": Say("Lorem \0 ipsum"),
    "too_long": Say("prompt is too long: 9 tokens > the model's maximum context length", status=400),
}


@each_provider
@pytest.mark.parametrize("status", UNREAD)
def test_a_reply_with_no_verdict_is_kept_as_such(mock, provider, status):
    mock.script = lambda call: UNREAD[status]
    assert once(mock, provider).progress["unread"] == len(mock.calls) == 1
    assert UNREAD[status].text[:5] in Answer.objects.get(status=status).reply
    assert Verdict.objects.get().value is None and Summary.objects.get().entropy is None


@each_provider
@pytest.mark.parametrize(
    ("status", "said"),
    [(401, f"Bad key {KEY}"), (404, "No such model"), (400, "The model id is invalid"), (429, "insufficient_quota")],
)
def test_a_bad_key_or_model_stops_the_run_at_once(mock, provider, status, said):
    mock.script = lambda call: Say(said, status=status)
    stopped = once(mock, provider, items=20)
    assert (stopped.state, len(mock.calls)) == ("failed", 1)
    assert said.replace(KEY, "[key]") in stopped.error and not Answer.objects.exists()


def test_a_rate_limit_holds_back_every_call(mock, monkeypatch):
    clients = []
    monkeypatch.setattr(client.Client, "__enter__", lambda self: clients.append(self) or self)

    def script(call):
        if call.number == 2:
            services.wait_until(lambda: clients[0].not_before, "the limit to be heard")
        return Say("Slow down", status=429, headers={"Retry-After": "1"}) if call.number == 1 else prefers_apple(call)

    mock.script = script
    once(mock, "openai", items=6, endpoint={"concurrency": 2})
    assert mock.calls[-3].time - mock.calls[1].time >= 1
    assert 25 < client._retry_after({"retry-after": formatdate(time() + 60, usegmt=True)}) <= 60


def test_a_missing_key_or_server_is_named(mock):
    assert "NO_SUCH_KEY is not set" in once(mock, "openai", endpoint={"api_key_env": "NO_SUCH_KEY"}).error
    nowhere = {"base_url": f"http://127.0.0.1:{services.free_port()}/v1"}
    assert "cannot be reached" in once(mock, "openai", endpoint=nowhere).error


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_providers_usual_key_is_not_sent_to_another_server(mock, monkeypatch, provider):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
    assert once(mock, provider, endpoint={"api_key_env": ""}).state == "done"
    assert KEY not in str(mock.calls[0].headers)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_environments_headers_are_not_sent_to_another_server(mock, monkeypatch, provider):
    for variable in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(variable, "X-Gateway-Key: elsewhere\nAuthorization: Bearer elsewhere")
    for variable in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(variable, "elsewhere")
    assert once(mock, provider).state == "done"
    assert "elsewhere" not in str(mock.calls[0].headers) and KEY in str(mock.calls[0].headers)


@pytest.mark.parametrize("provider", ["bedrock", "vertex"])
def test_the_machines_cloud_credentials_are_not_sent_to_another_server(mock, monkeypatch, tmp_path, provider):
    """Both clouds' libraries take these before any other source, so even a failure here looks no further."""
    for variable in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"):
        monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "absent.json"))
    mock.script = lambda call: Say("Who are you?", status=401)
    assert "unless api_key_env names" in once(mock, provider, endpoint={"api_key_env": ""}).error
    assert mock.calls[0].headers["authorization"] == "Bearer none" and KEY not in str(mock.calls[0].headers)


def test_log_probabilities_weight_the_score_in_one_call(mock):
    mock.script = lambda call: Say(tokens=["Fair.\nVerdict: [[", {"4": 0.6, "2": 0.2, "maybe": 0.2}, "]]"])
    run(define(data.load(data.singles(1), scale="1-5"), mock, logprobs=True))
    assert len(mock.calls) == 1 and Summary.objects.get().score == pytest.approx(3.5)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_samples_stand_in_where_there_are_no_log_probabilities(mock, provider):
    def script(call):
        if "logprobs" in call.body:
            return Say("'logprobs' is not supported with this model.", status=400)
        if provider == "openai" and "max_tokens" in call.body:
            return Say("'max_tokens' is not supported with this model. Use 'max_completion_tokens'.", status=400)
        return f"[[{(4, 4, 4, 2)[call.repeat]}]]"

    mock.script = script
    run(define(data.load(data.singles(1), scale="1-5"), mock, provider=provider, logprobs=True, samples=4))
    assert Summary.objects.get().score == pytest.approx(3.5)


def test_list_prices_count_cached_tokens_and_an_unknown_model_is_not_free():
    tariff = Tariff(Endpoint(provider="openai"), "gpt-4o-mini")
    assert tariff.cost(Usage(1000, 100, cache_read=400)) == pytest.approx((600 * 0.15 + 400 * 0.075 + 60) / 1e6)
    assert Tariff(Endpoint(provider="bedrock"), "us.anthropic.claude-sonnet-4-5-20250929-v1:0").is_known
    assert Tariff(Endpoint(provider="openai"), "our-own").cost(Usage(1, 1)) is None


@pytest.mark.parametrize(
    "given",
    [
        {"api_key_env": "sk-Secret1"},
        {"base_url": "http://u:Secret1@localhost"},
        {"base_url": "http://localhost?k=Secret1"},
    ],
)
def test_a_key_typed_into_an_endpoint_is_neither_stored_nor_repeated(given):
    with pytest.raises(InputError) as refusal:
        endpoints.define("e", provider="openai", **given)
    assert "Secret1" not in str(refusal.value) and not Endpoint.objects.exists()


def test_a_server_whose_context_other_calls_had_filled_is_asked_again(mock):
    full = Say("Context size has been exceeded.", status=500)
    mock.script = lambda call: prefers_apple(call) if call.number else full
    once(mock, "openai")
    assert set(Answer.objects.values_list("status", flat=True)) == {"parsed"}
