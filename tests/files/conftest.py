import pytest


@pytest.fixture
def sheet(tmp_path):
    def write(*lines, name="a.csv"):
        (tmp_path / name).write_text("\n".join(lines))
        return tmp_path / name

    return write
