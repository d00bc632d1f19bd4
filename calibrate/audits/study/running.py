"""Carrying a study out in a project, and writing its bundle. Running it again buys only what is missing."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

import msgspec
from django.db.models import Sum

from annotations import db
from annotations.errors import InputError, quoted
from annotations.models import Item, Project
from calibrate import bundles
from calibrate.audits import families
from calibrate.audits.bench import Purse
from calibrate.audits.study.plan import Model, Plan, Question
from calibrate.audits.study.results import Results, results
from calibrate.files import importer, sources
from calibrate.files.outcome import Options
from calibrate.judging import runs, status
from judges import endpoints, versions
from judges.models import Answer, Endpoint, Run, Verdict, Version
from judges.prices import Tariff
from judges.providers import Request

_USABLE = ("complete", "truncated")
_TAKE_TEMPERATURE = ("openai", "azure")


class Reply(msgspec.Struct):
    model: str
    question: str
    request: str  # A hash of all that was sent.
    status: str
    answer: str
    reported_model: str


class Study:
    def __init__(
        self, project: Project, plan: Plan, folder: Path, max_cost: float | None, progress: Callable[[str], None]
    ) -> None:
        self.project, self.plan, self.folder, self.progress = project, plan, folder, progress
        self.purse, self._answers = Purse(max_cost), folder / "answers.jsonl"

    def run(self, questions: list[Question]) -> Results:
        plan = self.plan
        self._check_place(questions)
        tariffs = [self._tariff(model) for model in plan.models]
        drafts = [self._draft(model, tariff) for model, tariff in zip(plan.models, tariffs, strict=True)]
        self.folder.mkdir(parents=True, exist_ok=True)
        bundles.remember(self.project, self.folder)
        self._document("settings.json", msgspec.structs.replace(plan, questions="questions.jsonl"))
        self._write("questions.jsonl", (question._asdict() for question in questions))

        answers = {m.name: self._answer(m, tariff, questions) for m, tariff in zip(plan.models, tariffs, strict=True)}
        self._import(questions, answers)
        judges = [versions.save(self.project, draft)[0] for draft in drafts]
        families.assign(self.project, self._families())
        for version in judges:
            self._judge(version)

        unanswered = sum(len(questions) - len(given) for given in answers.values())
        found = results(self.project, plan, [version.judge for version in judges], unanswered, self.purse.cost)
        self._write("verdicts.jsonl", self._verdicts(judges))
        self._document("judges.json", {version.judge.name: version.spec for version in judges})
        self._document("results.json", found)
        return found

    def _check_place(self, questions: list[Question]) -> None:
        """It writes over nothing but its own bundle, and never mixes two studies in one project."""
        earlier = None
        with suppress(FileNotFoundError, msgspec.DecodeError):
            earlier = msgspec.json.decode((self.folder / "settings.json").read_bytes(), type=Plan)
        if earlier is None and self.folder.exists() and any(self.folder.iterdir()):
            raise InputError(f"{self.folder} holds other files. Give the bundle a new or empty folder.")
        judged = Verdict.objects.filter(judge__project=self.project).exists()
        planned = {self._key(q, a, b): q.prompt for q in questions for a, b in self.plan.pairings}
        held = Item.objects.filter(batch__project=self.project).select_related("content")
        stray = any(planned.get(item.key) != item.content.texts.prompt for item in held.iterator(2000))
        if stray or (held.exists() and (earlier is None or (judged and earlier.design != self.plan.design))):
            raise InputError(f"The project {self.project.slug} holds other items or settings. Name a new project.")

    def _key(self, question: Question, a: Model, b: Model) -> str:
        return f"{question.id}:{self.plan.models.index(a) + 1}-{self.plan.models.index(b) + 1}"

    def _write(self, name: str, rows: Iterable[Any], mode: str = "wb") -> None:
        with (self.folder / name).open(mode) as file:
            file.writelines(msgspec.json.encode(row) + b"\n" for row in rows)

    def _document(self, name: str, content: Any) -> None:
        (self.folder / name).write_bytes(msgspec.json.format(msgspec.json.encode(content)) + b"\n")

    def _tariff(self, model: Model) -> Tariff:
        if model.endpoint:
            if not Endpoint.objects.filter(name=model.endpoint).exists():
                raise InputError(f"There is no endpoint {quoted(model.endpoint)}. `calibrate endpoint` lists them.")
            endpoint = endpoints.define(model.endpoint, [self.project])
        else:
            address = {key: getattr(model, key) for key in ("provider", "base_url", "api_key_env")}
            endpoint = endpoints.define(f"study-{_digest(address)[:8]}", [self.project], **address)
        if self.plan.temperature is not None and endpoint.provider not in _TAKE_TEMPERATURE:
            raise InputError(f"{model.name} takes no temperature, and all must answer alike. Leave it out.")
        return Tariff(endpoint, model.model, model.input_price, model.output_price)

    def _draft(self, model: Model, tariff: Tariff) -> versions.Draft:
        own = {key: getattr(model, key) for key in ("name", "model", "input_price", "output_price")}
        usual = {"samples": 1, "temperature": self.plan.temperature}
        return versions.draft_from(usual | self.plan.judging | own | {"endpoint": str(tariff.endpoint)})

    def _stored(self) -> dict[str, Reply]:
        """A line that a crash cut short is asked for again."""
        stored = {}
        with self._answers.open("a+b") as file:
            file.seek(0)
            lines = file.read().split(b"\n")
            file.write(b"\n" * bool(lines[-1]))
        for line in lines:
            with suppress(msgspec.DecodeError):
                reply = msgspec.json.decode(line, type=Reply)
                stored[reply.request] = reply
        return stored

    def _answer(self, model: Model, tariff: Tariff, questions: list[Question]) -> dict[str, str]:
        """By question. An answer that reached the token limit stands: every model had the same limit."""
        plan, stored = self.plan, self._stored()
        assert tariff.endpoint
        temperature = plan.temperature
        if temperature is None and tariff.endpoint.provider in _TAKE_TEMPERATURE:
            temperature = 1  # Left to itself, each open model's server would choose its own.
        requests = {q.id: Request(model.model, plan.system, q.prompt, plan.max_tokens, temperature) for q in questions}
        digests = {key: _digest([model.name, key, request]) for key, request in requests.items()}
        waiting = [key for key in requests if digests[key] not in stored]
        for chunk in db.chunks(waiting, 4 * tariff.endpoint.concurrency):
            said = zip(chunk, self.purse.complete(tariff, [requests[key] for key in chunk]), strict=True)
            new = [Reply(model.name, key, digests[key], c.status, c.text, c.model) for key, c in said]
            answered = {reply.request: reply for reply in new if reply.status != "failed"}
            self._write(self._answers.name, answered.values(), "ab")
            stored |= answered
            self.progress(f"{model.name} has answered {sum(d in stored for d in digests.values()):,} questions")
        replies = (stored.get(digest) for digest in digests.values())
        return {r.question: text for r in replies if r and r.status in _USABLE and (text := _response(r.answer))}

    def _import(self, questions: list[Question], answers: dict[str, dict[str, str]]) -> None:
        items = [
            {"id": self._key(q, a, b), "group": q.id}
            | {"prompt": q.prompt, "category": q.category, "model_a": a.name, "model_b": b.name}
            | {"response_a": answers[a.name][q.id], "response_b": answers[b.name][q.id]}
            for q in questions
            for a, b in self.plan.pairings
            if q.id in answers[a.name] and q.id in answers[b.name]
        ]
        if not items:
            raise InputError("No question was answered by two families. Check the models, and run the study again.")
        self._write("items.jsonl", items)
        importer.run(self.project, sources.read(sources.from_paths([self.folder / "items.jsonl"])), Options())
        self.project.refresh_from_db()

    def _families(self) -> dict[str, str]:
        known = families.Families(self.project).listed()
        return {name: m.family for m in self.plan.models for name in (m.name, m.model) if name in known}

    def _judge(self, version: Version) -> None:
        def tell(run: Run) -> None:
            self.progress(f"{version.name} has judged {run.progress.get('judged', 0):,} pairs")

        run = runs.perform(runs.create(version, max_cost=self.purse.left), tell)
        self.purse.spent += run.answers.aggregate(cost=Sum("cost_usd", default=0.0))["cost"] + run.at_risk
        self.purse.known &= Tariff.of(version).is_known
        if run.state == Run.State.CAPPED and self.purse.cap is not None:
            raise self.purse.empty()
        if run.state != Run.State.DONE:
            why = run.error or f"{status.of(run).title}."
            raise InputError(f"{version.name} did not finish judging. {why} Run the study again to carry on.")

    def _verdicts(self, judges: list[Version]) -> Iterable[dict[str, Any]]:
        """In the form that `calibrate import` reads, with each raw reply as the rationale."""
        columns = {"item_id": "item__key", "judge": "version__judge__name", "order": "order", "sample": "sample"}
        columns |= {"verdict": "value", "probabilities": "probabilities", "rationale": "reply", "cost_usd": "cost_usd"}
        columns |= {"criterion": "criterion__name"}
        # An unpublished reply still awaits the other order's, and alone would be read as a verdict.
        rows = Answer.objects.filter(version__in=judges, published=True).order_by("item", "pk")
        return (dict(zip(columns, row, strict=True)) for row in rows.values_list(*columns.values()).iterator())


def _response(reply: str) -> str:
    """Without the model's reasoning. Nothing is left if the token limit came before the reasoning's end."""
    text = reply.rpartition("</think>")[2].replace("\0", "").strip()
    return "" if text.startswith("<think>") else text


def _digest(value: object) -> str:
    return blake2b(msgspec.json.encode(value), digest_size=16).hexdigest()
