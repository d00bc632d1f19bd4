import re
import shlex
import shutil
from pathlib import Path
from pkgutil import iter_modules

from calibrate import configuration
from calibrate.management import commands

ROOT = Path(__file__).resolve().parents[1]


def test_the_tutorial_runs_as_written(install):
    shutil.copytree(ROOT / "docs/examples", install.folder / "docs/examples")
    lines = re.findall(r"^calibrate (.*)", (ROOT / "docs/tutorial.md").read_text(), re.MULTILINE)
    printed = {line: install.run(*shlex.split(line)) for line in lines}
    assert re.search(r"accuracy +66.7%", printed["report trivia"])
    assert len((install.folder / "gold.csv").read_text().splitlines()) == 7


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_reference_names_every_command_and_setting():
    reference = (ROOT / "docs/reference.md").read_text()
    names = [*(module.name for module in iter_modules(commands.__path__)), *configuration.PARSERS]
    assert [name for name in names if f"`{name}`" not in reference] == []
