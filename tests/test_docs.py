import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from pkgutil import iter_modules

import pytest

from calibrate import configuration
from calibrate.management import commands
from tests import services
from tests.judging import servers

ROOT = Path(__file__).resolve().parents[1]
PAGES = [page for page in sorted((ROOT / "docs").glob("*.md")) if "```sh\n" in page.read_text()]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    install = services.Install(tmp_path_factory.mktemp("demo"))
    install.run("demo")
    return install.folder / "home"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_commands_run_as_written(page, demo, tmp_path):
    """Blocks marked `sh` run in order, beside the demo project and the examples; those marked `shell` do not.

    Any other block whose first line is a comment holding a file's name is written to that file.
    """
    install, text = services.Install(tmp_path), page.read_text()
    shutil.copytree(demo, tmp_path / "home")
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
    for name, content in re.findall(r"^```\w+\n# ([\w-]+\.\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        (tmp_path / name).write_text(content)
    script = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    with servers.Mock() as mock:
        environment = install.environment | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "OPENAI_BASE_URL": f"{mock.url}/v1",
            "ANTHROPIC_BASE_URL": mock.url,
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), servers.KEY),
        }
        done = subprocess.run(["bash", "-exc", script], env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    if page.stem == "tutorial":
        assert re.search(r"(?i)accuracy +66.7%", done.stdout)
        assert len((tmp_path / "gold.csv").read_text().splitlines()) == 7


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_reference_names_every_command_and_setting():
    reference = (ROOT / "docs/reference.md").read_text()
    names = [*(module.name for module in iter_modules(commands.__path__)), *configuration.PARSERS]
    assert [name for name in names if f"`{name}`" not in reference] == []
