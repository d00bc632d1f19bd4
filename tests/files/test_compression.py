import gzip

import pytest

from tests import data


@pytest.mark.parametrize(("format", "encoding"), [("jsonl", "gzip"), ("csv", "gzip"), ("xlsx", None)])
def test_a_download_is_gzipped_on_request_unless_it_is_packed_already(api, format, encoding):
    client = api(data.load([*data.singles(300), *(data.label(n, "pass") for n in range(300))]))
    url = f"/api/v1/projects/p/export?format={format}"
    plain, packed = client.get(url), client.get(url, headers={"Accept-Encoding": "gzip, br"})
    assert (plain.get("Content-Encoding"), packed.get("Content-Encoding")) == (None, encoding)
    assert (gzip.decompress if encoding else bytes)(packed.getvalue()) == plain.getvalue()
