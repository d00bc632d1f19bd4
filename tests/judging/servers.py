"""Model servers on loopback: a mock of every provider, built from its SDK's types, and a real llama-server."""

import json
import math
import os
import re
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from tests import services

KEY = "dummy-key-0123456789"
KEY_VARIABLE = "CALIBRATE_TEST_KEY"
PROVIDERS = ["openai", "azure", "anthropic", "bedrock", "vertex"]
LLAMA = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "calibrate-tests" / "llama"


@dataclass
class Say:
    """How the mock answers. A plain string stands for `Say(text)`."""

    text: str = ""
    stop: str = "end"  # or "length" or "refusal"
    status: int = 200  # With another, `text` is the error's message.
    headers: dict = field(default_factory=dict)
    raw: bytes | None = None
    delay: float = 0
    tokens: list | None = None  # Each a text, or a dict of probabilities whose first key was written.
    model: str | None = None
    usage: tuple = (100, 20)


@dataclass
class Call:
    path: str
    headers: dict
    body: dict
    number: int
    repeat: int  # How many calls had the same body before.
    time: float

    @property
    def user(self):
        return self.body["messages"][-1]["content"]

    @property
    def system(self):
        return self.body.get("system") or self.body["messages"][0]["content"]

    def slot(self, name):
        found = re.search(rf"<({name}(?:-\w+)?)>\n(.*?)\n</\1>", self.user, re.DOTALL)
        return found and found[2]


def prefers_apple(call):
    """For `data.pairs`, response a in either order. For a single response, the first choice offered."""
    if call.slot("response_a") is not None:
        return f"It is riper.\nVerdict: [[{'A' if 'Apple' in call.slot('response_a') else 'B'}]]"
    choices = re.findall(r"Verdict: \[\[.*\]\]", call.user)
    return f"It is fine.\n{choices[0]}" if choices else "1. Read it.\n2. Check it."


def openai_reply(say, model, with_logprobs=False):
    from openai.types.chat import ChatCompletion

    def token(chances):
        options = [{"token": text, "logprob": math.log(p), "bytes": None} for text, p in chances.items()]
        return options[0] | {"top_logprobs": options}

    tokens = [token(t if isinstance(t, dict) else {t: 1}) for t in say.tokens or ()]
    text = say.text or "".join(t["token"] for t in tokens)
    choice = {
        "index": 0,
        "finish_reason": "length" if say.stop == "length" else "stop",
        "message": {"role": "assistant", "refusal" if say.stop == "refusal" else "content": text},
        "logprobs": {"content": tokens} if tokens and with_logprobs else None,
    }
    usage = {"prompt_tokens": say.usage[0], "completion_tokens": say.usage[1], "total_tokens": sum(say.usage)}
    reply = {"id": "c", "object": "chat.completion", "created": 0, "model": model, "choices": [choice], "usage": usage}
    return ChatCompletion.model_validate(reply).model_dump_json().encode()


def anthropic_reply(say, model):
    from anthropic.types import Message

    reply = {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [{"type": "text", "text": say.text}],
        "stop_reason": {"end": "end_turn", "length": "max_tokens", "refusal": "refusal"}[say.stop],
        "usage": {"input_tokens": say.usage[0], "output_tokens": say.usage[1]},
    }
    return Message.model_validate(reply).model_dump_json().encode()


def _content(call, say):
    chat = "/chat/completions" in call.path
    if say.raw is not None:
        return say.raw
    if say.status != 200 and chat:
        from openai.types import ErrorObject

        return json.dumps({"error": ErrorObject(message=say.text, type="error").model_dump()}).encode()
    if say.status != 200:
        from anthropic.types import APIErrorObject, ErrorResponse

        error = APIErrorObject(message=say.text, type="api_error")
        return ErrorResponse(type="error", error=error).model_dump_json().encode()
    model = say.model or call.body.get("model", "mock")
    return openai_reply(say, model, call.body.get("logprobs")) if chat else anthropic_reply(say, model)


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        mock, sent = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        with mock.lock:
            repeat = mock.seen[sent] = mock.seen.get(sent, -1) + 1
            headers = {name.lower(): value for name, value in self.headers.items()}
            call = Call(self.path, headers, json.loads(sent), len(mock.calls), repeat, time.monotonic())
            mock.calls.append(call)
            mock.flying += 1
            mock.peak = max(mock.peak, mock.flying)
        say = mock.script(call)
        say = Say(say) if isinstance(say, str) else say
        time.sleep(say.delay)
        content = _content(call, say)
        with mock.lock:
            mock.flying -= 1
        self.send_response(say.status)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(content)} | say.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def handle(self):
        with suppress(ConnectionError):  # The client timed out, or was killed.
            super().handle()

    def log_message(self, *_):
        pass


class Mock(ThreadingHTTPServer):
    """Set `script` to a function from a Call to a Say; read `calls` afterwards."""

    request_queue_size = 256

    def __init__(self, script=prefers_apple):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.calls, self.seen, self.lock = script, [], {}, threading.Lock()
        self.flying = self.peak = 0
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def settings(self, provider="openai"):
        """An endpoint's. The key and URL are explicit, so that no SDK looks for cloud credentials."""
        place = {"bedrock": {"region": "eu-west-2"}, "vertex": {"region": "europe-west1", "cloud_project": "p"}}
        url = self.url + "/v1" * (provider in ("openai", "vertex"))
        return {"provider": provider, "base_url": url, "api_key_env": KEY_VARIABLE} | place.get(provider, {})


@contextmanager
def llama():
    """Yields its base URL. `.ci/setup/llama.sh` installs it."""
    program, port = services.program("llama-server", folders=[LLAMA / "env" / "bin"]), services.free_port()
    command = [program, "-m", LLAMA / "judge.gguf", "--host", "127.0.0.1", "--port", str(port), "--alias", "smollm2"]
    command += ["-c", "8192", "-np", "4", "-t", "1"]
    with services.running(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        url = f"http://127.0.0.1:{port}"
        services.wait_until(lambda: services.listening(port) and httpx.get(f"{url}/health").is_success, "llama-server")
        yield f"{url}/v1"
