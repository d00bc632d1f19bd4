"""What every command shares."""

import os
import pkgutil
import pty
import re
import termios

import pytest
from django.core.management import load_command_class
from hypothesis import given
from hypothesis import strategies as st

from calibrate.management import base, commands, index, tables

NAMES = sorted(module.name for module in pkgutil.iter_modules(commands.__path__))


def drawn(header, rows, width):
    return re.sub(r"\x1b\[[\d;]*m", "", tables.render(header, rows, "", width))


def test_the_index_lists_every_command_once_and_fits_a_terminal():
    assert sorted(re.findall(r"^  (\w+)", index.HELP, re.MULTILINE)) == NAMES
    assert max(map(len, index.HELP.splitlines())) < 80


@pytest.mark.parametrize("name", NAMES)
def test_every_command_has_help(name):
    command = load_command_class("calibrate", name)
    assert command.help.split()[0] in command.create_parser("calibrate", name).format_help()


@given(
    st.lists(st.lists(st.text("xyz ", max_size=70), min_size=5, max_size=5), min_size=1, max_size=3),
    st.sampled_from([60, 80, 120]),
)
def test_a_table_fits_the_terminal_and_loses_nothing(rows, width):
    text = drawn(["A", "B", "C", "D", "E"], rows, width)
    assert max(map(len, text.splitlines())) <= width
    assert sorted(re.findall("[xz]", text)) == sorted(re.findall("[xz]", str(rows)))


def test_notes_go_under_a_narrow_table_and_stay_on_their_line_in_a_pipe():
    note = "Undefined: " + "no item is of this kind. " * 3
    header, rows = ["Figure", "Value", "n", ""], [["kappa", "", "5", note], ["[b]pi[/b]", "", "1,200", note]]
    narrow, piped = drawn(header, rows, 80), drawn(header, rows, None)
    assert "kappa           5   [1]\n[b]pi[/b]   1,200   [1]\n[1] Undefined" in narrow and "Value" not in narrow
    assert piped.count(note.strip()) == 2


def test_progress_is_one_line_that_the_result_replaces(monkeypatch):
    reader, writer = pty.openpty()
    termios.tcsetwinsize(writer, (24, 20))
    with os.fdopen(writer, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", terminal)
        patch.setattr("sys.stderr", terminal)
        command = base.Command()
        for text in ("One", "Two"):
            command._last_progress -= 2
            command.progress(text)
        command.say("It is finished, and all is well.")
        terminal.flush()
        shown = b""
        while not shown.endswith(b"well.\r\n"):
            shown += os.read(reader, 1000)
    os.close(reader)
    assert shown == b"One\r\x1b[KTwo\r\x1b[KIt is finished, and\r\nall is well.\r\n"
