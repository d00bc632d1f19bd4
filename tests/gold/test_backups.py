import shutil
import sqlite3
import stat
import sys
import threading
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import pytest
from django.apps import apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader

import calibrate
from calibrate.backups import archive
from tests import data, services
from tests.gold.helpers import tables, votes

ODD = "nul \0, tab \t, \\N, back\\slash, 你好 🧑‍🔬\r\n"
LATER_MIGRATION = """
from django.db import migrations

class Migration(migrations.Migration):
    dependencies = [("calibrate", "{last}")]
    operations = [migrations.RenameField("goldset", "sha256", "digest")]
"""


def fresh(tmp_path, name, **variables):
    (tmp_path / name).mkdir()
    return services.Install(tmp_path / name, **variables)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A SQLite installation with a frozen set, backed up in `backup.zip` while people were labelling."""
    install = services.Install(tmp_path_factory.mktemp("source"), OPENAI_API_KEY="sk-not-in-a-backup")
    items = [item | {"prompt": f"{ODD}{n}", "meta": {"z": 1, "a": None}} for n, item in enumerate(data.pairs(400))]
    verdicts = [data.verdict(n, "a", probabilities={"a": 0.5 + n / 1000, "b": 0.5 - n / 1000}) for n in range(400)]
    labels = [label for n in range(50) for label in votes(n, "a", "ab"[n % 3 == 0], "ab"[n % 2])]
    file = data.write_jsonl(install.folder / "rows.jsonl", [*items, *verdicts, *labels])
    install.run("import", "p", file, "--labels-random")
    install.token = install.run("token", "lead@example.com", "--project", "p", "--role", "lead").strip()
    install.sha256 = install.run("gold", "freeze", "p", "v1").split()[-1]
    install.busy, install.file = install.folder / "busy.zip", install.folder / "backup.zip"
    with install.serving(), install.client(install.token) as client:
        backup = threading.Thread(target=install.run, args=("backup", install.busy))
        backup.start()
        while backup.is_alive() and (task := client.post("/projects/p/next").json()["task"]):
            client.post(f"/tasks/{task['id']}/label", json={"values": {"overall": "first"}}).raise_for_status()
        backup.join()
    install.run("backup", install.file)
    return install


def readings(install):
    """In one process, since starting is most of what each costs."""
    commands = ["report p --json", "gold list p --json", "export p --set v1", "export p"]
    code = f"from django.core.management import call_command\nfor c in {commands}: call_command(*c.split())"
    return install.run("shell", "-v0", "-c", code)


def test_sqlite_to_postgresql_and_back_changes_nothing(source, postgres, tmp_path):
    there, back = fresh(tmp_path, "there", DATABASE_URL=postgres.new_database()), fresh(tmp_path, "back")
    assert "1 project, 400 items" in there.run("restore", source.file)
    there.run("backup", tmp_path / "there.zip")
    back.run("restore", tmp_path / "there.zip")
    back.run("backup", tmp_path / "back.zip")
    assert tables(source.file) == tables(tmp_path / "there.zip") == tables(tmp_path / "back.zip")
    expected = readings(source)
    assert source.sha256 in expected
    assert readings(there) == readings(back) == expected

    more = data.write_jsonl(tmp_path / "more.jsonl", [*data.pairs(1, start=400), data.label(400, "a")])
    there.run("import", "p", more)
    with there.serving(), there.client(source.token) as client:
        assert client.post("/projects/p/gold-sets", json={"name": "v2"}).status_code == 201


def test_a_backup_made_during_labelling_is_of_one_moment(source, tmp_path):
    services.Install(tmp_path).run("restore", source.busy)
    with closing(sqlite3.connect(tmp_path / "home" / "calibrate.sqlite3")) as restored:
        counts = {
            restored.execute(query).fetchone()[0]
            for query in (
                "SELECT sum(tasks_done) FROM annotations_batch",
                "SELECT count(*) FROM annotations_task WHERE state = 'done'",
                "SELECT count(*) FROM annotations_label WHERE source = 'queue'",
            )
        }
    assert len(counts) == 1 and counts != {0}


def test_the_file_is_private_and_holds_no_key(source):
    assert stat.S_IMODE(source.file.stat().st_mode) == 0o600
    with ZipFile(source.file) as file:
        content = b"".join(map(file.read, file.namelist()))
    assert b"lead@example.com" in content
    for key in ((source.folder / "home" / "secret_key").read_text(), source.token, "sk-not-in-a-backup"):
        assert key.encode() not in content


def test_every_table_of_ours_is_saved_and_no_session(db):
    loader = MigrationLoader(connection)
    saved = {model._meta.db_table for model in archive.saved_models(loader, archive.applied(loader))}
    ours = [apps.get_app_config(app) for app in ("annotations", "judges", "calibrate")]
    assert saved >= {model._meta.db_table for app in ours for model in app.get_models(include_auto_created=True)}
    assert not [table for table in saved if table.startswith("django_")]


@pytest.fixture
def later_release(tmp_path):
    """The command of a copy of the package in which a column has been renamed."""
    package = tmp_path / "release" / "calibrate"
    shutil.copytree(Path(calibrate.__file__).parent, package)
    last = max(path.stem for path in (package / "migrations").glob("0*.py"))
    (package / "migrations" / "9999_later.py").write_text(LATER_MIGRATION.format(last=last))
    model = package / "models" / "gold.py"
    renamed = "    sha256 = property(lambda self: self.digest)\n    digest = models."
    model.write_text(model.read_text().replace("    sha256 = models.", renamed))
    start = f"import sys; sys.path.insert(0, {str(package.parent)!r}); from calibrate.cli import main; main()"
    return [sys.executable, "-c", start]


def test_a_later_release_restores_it_even_over_its_own_empty_tables(source, install, later_release, tmp_path):
    today, install.command = install.command, later_release
    install.run("backup", "empty.zip")
    install.run("restore", source.file)
    assert source.sha256 in install.run("gold", "list", "p", "--json")
    assert "later release" in fresh(tmp_path, "old").attempt("restore", tmp_path / "empty.zip").stderr
    install.command = today
    assert "later release" in install.attempt("backup", "partial.zip").stderr


def test_an_upgrade_first_makes_a_backup_that_the_old_release_restores(source, later_release, tmp_path):
    shutil.copytree(source.folder / "home", tmp_path / "home")
    upgraded = services.Install(tmp_path, later_release).attempt("gold", "list", "p", "--json")
    (copy,) = (tmp_path / "home" / "before-upgrade").iterdir()
    assert source.sha256 in upgraded.stdout and str(copy) in upgraded.stderr
    old = fresh(tmp_path, "old")
    old.run("restore", copy)
    assert source.sha256 in old.run("gold", "list", "p", "--json")
    assert not (old.folder / "home" / "before-upgrade").exists()


def test_a_damaged_backup_restores_nothing_and_data_is_never_overwritten(source, install):
    whole = source.file.read_bytes()
    with ZipFile(source.file) as file:
        inside = file.getinfo(archive.piece_name("judges_verdict", 0)).header_offset + 200
    damaged = {"not a whole": whole[:-100], "is damaged": whole[:inside] + b"\xff" * 8 + whole[inside + 8 :]}
    for message, content in damaged.items():
        (install.folder / "bad.zip").write_bytes(content)
        refused = install.attempt("restore", "bad.zip")
        assert refused.returncode == 1 and message in refused.stderr and "Traceback" not in refused.stderr
    install.run("restore", source.file)
    assert "already holds data" in install.attempt("restore", source.file).stderr


def test_a_backup_replaces_only_a_backup_and_not_with_nothing(source, tmp_path):
    notes, older = tmp_path / "notes.txt", Path(shutil.copy(source.busy, tmp_path))
    notes.write_text("Mine")
    older.chmod(0o644)
    assert "not a Calibrate backup" in source.attempt("backup", notes).stderr and notes.read_text() == "Mine"
    assert "this database is empty" in services.Install(tmp_path).attempt("backup", older).stderr
    assert older.read_bytes() == source.busy.read_bytes()
    source.run("backup", older)
    assert older.read_bytes() != source.busy.read_bytes() and stat.S_IMODE(older.stat().st_mode) == 0o600
