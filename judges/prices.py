"""What tokens cost: the lead's own prices, or else the list prices bundled with genai-prices."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from judges.models import Endpoint, Version

_LISTS = {"bedrock": "aws", "vertex": "google"}
_FRAMING_TOKENS = 300
"""Room for what a provider adds around the messages: role markers, and a response schema."""


class Usage(NamedTuple):
    """`input` includes the cached tokens, and `output` the reasoning."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass
class Tariff:
    endpoint: Endpoint | None
    model: str
    input_price: float | None = None
    output_price: float | None = None

    @classmethod
    def of(cls, version: Version) -> "Tariff":
        return cls(version.endpoint, version.spec.model, version.input_price, version.output_price)

    @cached_property
    def _listed(self) -> Any:
        import genai_prices

        assert self.endpoint
        provider = self.endpoint.provider
        sellers: list[dict[str, Any]] = [{"provider_api_url": self.endpoint.base_url}] * bool(self.endpoint.base_url)
        for seller in [*sellers, {"provider_id": _LISTS.get(provider, provider)}]:
            with suppress(LookupError):
                return genai_prices.calc_price(genai_prices.Usage(input_tokens=1), self.model, **seller).model_price
        return None

    @property
    def is_known(self) -> bool:
        return self.cost(Usage()) is not None

    def cost(self, usage: Usage | None) -> float | None:
        """In dollars. None is unknown, which is not the same as free."""
        if self.endpoint is None:
            return 0.0
        if usage is None:
            return None
        if self.input_price is not None and self.output_price is not None:
            return (usage.input * self.input_price + usage.output * self.output_price) / 1e6
        if self._listed is None:
            return None
        import genai_prices

        tokens = genai_prices.Usage(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
        )
        return float(self._listed.calc_price(tokens)["total_price"])

    def ceiling(self, text: str, max_tokens: int) -> float:
        """The most that one call can cost: no token is shorter than a byte."""
        return self.cost(Usage(len(text.encode()) + _FRAMING_TOKENS, max_tokens)) or 0.0
