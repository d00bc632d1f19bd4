"""What the calls' bodies share."""

from ninja import Schema
from pydantic import ConfigDict


class Strict(Schema):
    """Every request's body is one: a misspelt `batch` or `dry_run` must not be passed over."""

    model_config = ConfigDict(extra="forbid")
