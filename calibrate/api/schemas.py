"""What the calls' bodies share."""

import re
from typing import Any

from ninja import Schema
from pydantic import ConfigDict, field_validator


class Strict(Schema):
    """Every request's body is one: a misspelt `batch` or `dry_run` must not be passed over."""

    model_config = ConfigDict(extra="forbid")

    @field_validator("judge", "criterion", "batch", "strategy", "budget", check_fields=False)
    @classmethod
    def _storable(cls, given: Any) -> Any:
        """A job's arguments are stored before they are looked up, and PostgreSQL cannot store these characters."""
        if any(re.search("[\0\ud800-\udfff]", str(text)) for text in (given if isinstance(given, list) else [given])):
            raise ValueError("remove the null or broken character")
        return given
