"""What earlier releases stored must open whole. Each file in stored/ is one release's database, with every table used.

Its contents are made up, and its labels simulated. Add a file when a release changes what is stored; never edit one.
"""

import gzip
import hashlib
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests import services

EXPECTED = {
    "0.1.0": {
        "accuracy": 0.2098765432,
        "labels": 62,
        "gold": "e9892e1d965daddefba4859b59fb4aaf455c88c3c7d2ffd0db70646ae8bf7666",
    }
}


@pytest.mark.parametrize("release", EXPECTED)
def test_a_data_folder_opens_whole(tmp_path, release):
    install, expected = services.Install(tmp_path), EXPECTED[release]
    (tmp_path / "home").mkdir()
    with closing(sqlite3.connect(tmp_path / "home/calibrate.sqlite3")) as database:
        database.executescript(
            gzip.decompress((Path(__file__).parent / f"stored/{release}.sql.gz").read_bytes()).decode()
        )
    figures = json.loads(install.run("report", "p", "--judge", "judge", "--json"))["figures"]
    for name in ("accuracy", "labels"):
        assert next(figure["value"] for figure in figures if figure["name"] == name) == pytest.approx(expected[name])
    assert hashlib.sha256(install.run("export", "p", "--set", "v1").encode()).hexdigest() == expected["gold"]
