"""Compressing responses. Django's level suits pages, but would take most of the time of a large download."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.middleware import gzip
from django.utils.cache import patch_vary_headers
from isal import isal_zlib

_PACKED_ALREADY = ("application/zip", "application/vnd.")


class Middleware(gzip.GZipMiddleware):
    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> Any:
        is_download = response.get("Content-Disposition", "").startswith("attachment")
        if not (is_download and isinstance(response, StreamingHttpResponse)):
            return super().process_response(request, response)
        patch_vary_headers(response, ["Accept-Encoding"])
        accepted = gzip.re_accepts_gzip.search(request.headers.get("Accept-Encoding", ""))
        if accepted and not response["Content-Type"].startswith(_PACKED_ALREADY):
            response.streaming_content = _gzipped(iter(response))
            response["Content-Encoding"] = "gzip"
            del response["Content-Length"]
        return response


def _gzipped(pieces: Iterable[bytes]) -> Iterator[bytes]:
    packer = isal_zlib.compressobj(level=1, wbits=16 + isal_zlib.MAX_WBITS)
    yield from filter(None, map(packer.compress, pieces))
    yield packer.flush()
