"""Asking an endpoint for completions, through the providers' own SDKs. They are imported only when first needed."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from judges.models import Endpoint
from judges.providers.calls import Completion, ProviderError, Request
from judges.providers.client import Client

__all__ = ["Client", "Completion", "ProviderError", "Request", "complete"]


def complete(endpoint: Endpoint, requests: Sequence[Request]) -> list[Completion]:
    """One completion for each request, in order, as many at once as the endpoint allows. Nothing is stored.

    Check each one's `status`. A fault that would fail them all, such as a bad key, raises ProviderError.
    """
    with Client(endpoint) as client, ThreadPoolExecutor(endpoint.concurrency) as pool:
        return list(pool.map(client.ask, requests))
