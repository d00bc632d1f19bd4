"""Runs Inspect and promptfoo against a model on loopback, so that the readers meet files that they really write."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests import services

QUESTIONS = ["good-case", "bad-case", "garbled-case"]

_INSPECT = f"""
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes, model_graded_qa

samples = [Sample(id=name, input=name + " please" * 30, target="Be right.") for name in {QUESTIONS}]
task = Task(samples, name="quiz", scorer=[includes(), model_graded_qa(model="openai-api/mock/grader")], epochs=2)
for log_format in ("eval", "json"):
    eval(task, model="openai-api/mock/pupil", log_dir=log_format, log_format=log_format, display="none")
"""
_QUIET = {
    **{f"PROMPTFOO_DISABLE_{what}": "1" for what in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")},
    **dict.fromkeys(("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"), "1"),
    "NODE_OPTIONS": f'--require "{Path(__file__).with_name("loopback.cjs")}"',
}


class _Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        asked, reply = json.dumps(request["messages"]), "An answer."
        if request["model"] == "grader":
            good = "good-case" in asked
            reply = f"So: GRADE: {'IC'[good]}" if "GRADE" in asked else json.dumps({"pass": good, "reason": "So."})
            reply = "No idea." if "garbled-case" in asked else reply
        elif case := next((name for name in QUESTIONS if name in asked), None):
            reply = f"An answer to {case}."
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": reply}}
        usage = {"prompt_tokens": 5, "completion_tokens": 5, "total_tokens": 10}
        body = {"id": "1", "object": "chat.completion", "created": 1, "model": request["model"], "usage": usage}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body | {"choices": [choice]}).encode())

    def log_message(self, *_):
        pass


@contextmanager
def _model():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def tools(folder):
    """Yields a function that runs `python`, `node` or `promptfoo` in the folder, with their telemetry off."""
    if not os.environ.get("EVAL_TOOLS"):
        raise services.Missing("Inspect, promptfoo and datasets are not installed: source .ci/setup/eval-tools.sh")
    bins = [str(Path(os.environ["EVAL_TOOLS"]) / part) for part in ("python/bin", "node/bin", "node_modules/.bin")]
    environment = _QUIET | {"PATH": os.pathsep.join([*bins, os.environ["PATH"]]), "HOME": str(folder)}

    def run(*command, **variables):
        return subprocess.run(
            command, cwd=folder, env=environment | variables, capture_output=True, text=True, timeout=600
        )

    yield run


@contextmanager
def inspect_logs(folder):
    """Yields a folder that holds the same task's log as .eval and as .json."""
    with tools(folder) as run, _model() as url:
        confined = {"HTTPS_PROXY": url, "HTTP_PROXY": url, "NO_PROXY": "127.0.0.1"}
        done = run("python", "-c", _INSPECT, MOCK_BASE_URL=f"{url}/v1", MOCK_API_KEY="none", **confined)
    assert done.returncode == 0, done.stderr
    yield folder


@contextmanager
def promptfoo_results(folder):
    """Yields a folder that holds out.json and out.jsonl."""
    with tools(folder) as run, _model() as url:
        pupil, grader = (
            {"id": f"openai:chat:{name}", "config": {"apiBaseUrl": f"{url}/v1", "apiKey": "none"}}
            for name in ("pupil", "grader")
        )
        checks = [{"type": "llm-rubric", "value": "Is right.", "metric": "right"}, {"type": "contains", "value": "?"}]
        config = {
            "prompts": ["{{question}}"],
            "providers": [pupil],
            "defaultTest": {"options": {"provider": grader}, "assert": [{"type": "assert-set", "assert": checks}]},
            "tests": [{"vars": {"question": name}} for name in QUESTIONS],
        }
        (folder / "config.json").write_text(json.dumps(config))
        done = run("promptfoo", "eval", "-c", "config.json", "--no-cache", "-o", "out.json", "-o", "out.jsonl")
    assert (folder / "out.json").exists(), done.stdout + done.stderr
    yield folder
