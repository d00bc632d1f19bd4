"""Gold labels, frozen sets and final verdicts."""

from typing import Any

import msgspec
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from ninja import Field, Query, Router, Schema, Status

from calibrate import purge
from calibrate.api import auth
from calibrate.api.schemas import Strict
from calibrate.gold import Filters
from calibrate.goldsets import differences, exporting, sets

router = Router(tags=["Gold sets"])


class Selection(Schema):
    batch: str = ""
    criterion: list[str] = []
    category: list[str] = []
    min_agreement: float = Field(0.0, description="The least share of an item's annotators who gave its label.")
    min_annotators: int = 0
    split: str = Field("", description="dev or test")

    def filters(self) -> Filters:
        return Filters(self.batch, self.criterion, self.category, self.min_agreement, self.min_annotators, self.split)


class Download(Selection):
    format: str = "jsonl"
    set: str = Field("", description="A frozen set's name. Without it, today's labels.")
    final: bool = Field(False, description="Every item's final verdict and its source, in place of gold labels.")
    names: bool = Field(False, description="Annotators' names in place of pseudonyms.")


class NewSet(Selection, Strict):
    name: str
    description: str = ""


class Withdrawal(Strict):
    reason: str


@router.get("/projects/{project}/export")
def export(request: HttpRequest, project: str, asked: Query[Download]) -> StreamingHttpResponse:
    """As for `calibrate export`. The `Calibrate-Left-Out` header counts the labels that the file does not hold."""
    found, user = auth.led_project(request, project), auth.token_of(request).user
    return exporting.export(
        found, user, asked.format, asked.filters(), gold_set=asked.set, final=asked.final, named=asked.names
    ).download()


@router.get("/projects/{project}/gold-sets")
def list_gold_sets(request: HttpRequest, project: str) -> dict[str, Any]:
    """The frozen sets, withdrawn ones too."""
    return {"gold_sets": [sets.summary(gold_set) for gold_set in sets.frozen(auth.led_project(request, project))]}


@router.post("/projects/{project}/gold-sets", response={201: dict[str, Any]})
def freeze_gold_set(request: HttpRequest, project: str, body: NewSet) -> Status[dict[str, Any]]:
    """Keeps today's gold labels under a name, for good."""
    found, user = auth.led_project(request, project), auth.token_of(request).user
    return Status(201, sets.summary(sets.freeze(found, body.name, body.filters(), user, body.description)))


@router.get("/projects/{project}/gold-sets/{name}")
def get_gold_set(request: HttpRequest, project: str, name: str) -> dict[str, Any]:
    """Its hash, dates and data card."""
    return sets.summary(sets.find(auth.led_project(request, project), name))


@router.get("/projects/{project}/gold-sets/{name}/card.md")
def gold_set_card(request: HttpRequest, project: str, name: str) -> HttpResponse:
    """Its data card, in Markdown."""
    card = sets.markdown(sets.find(auth.led_project(request, project), name))
    return HttpResponse(card, content_type="text/markdown; charset=utf-8")


@router.get("/projects/{project}/gold-sets/{name}/diff")
def gold_set_diff(request: HttpRequest, project: str, name: str, to: str = sets.CURRENT) -> dict[str, Any]:
    """What changed from this set to another, or to today's labels."""
    return differences.between(auth.led_project(request, project), name, to).as_json()


@router.post("/projects/{project}/gold-sets/{name}/withdraw")
def withdraw_gold_set(request: HttpRequest, project: str, name: str, body: Withdrawal) -> dict[str, Any]:
    """Stops its downloads for good. Its name, hash and card stay."""
    gold_set = sets.find(auth.led_project(request, project), name)
    sets.withdraw(gold_set, body.reason, auth.token_of(request).user)
    return sets.summary(gold_set)


class Purge(Strict):
    ids: list[str] = []
    older_than: float | None = Field(None, description="Days since the import, in place of ids.")
    batch: str = ""
    all_batches: bool = Field(False, description="Take an id from every batch that has it.")
    now: bool = Field(False, description="Rewrite the database at once, though labelling must wait for it.")
    dry_run: bool = False


@router.post("/projects/{project}/purge")
def purge_items(request: HttpRequest, project: str, body: Purge) -> dict[str, Any]:
    """Erases the items' texts everywhere, and withdraws the gold sets that held them. Safe to repeat."""
    found, user = auth.led_project(request, project), auth.token_of(request).user
    choice = purge.Choice(body.ids, body.older_than, body.batch, body.all_batches, body.now)
    return msgspec.to_builtins(purge.preview(found, choice) if body.dry_run else purge.purge(found, choice, user))
