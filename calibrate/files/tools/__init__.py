"""Other tools' files, recognised by their first row."""

from collections.abc import Iterator

from calibrate.files.outcome import Options
from calibrate.files.records import Record
from calibrate.files.tables import Table
from calibrate.files.tools.alpaca_eval import AlpacaEval
from calibrate.files.tools.answers import Answers
from calibrate.files.tools.arena_hard import ArenaHard
from calibrate.files.tools.base import Tool
from calibrate.files.tools.fastchat import FastChat
from calibrate.files.tools.inspect_ai import Inspect
from calibrate.files.tools.langfuse import Langfuse
from calibrate.files.tools.mt_bench import MtBench
from calibrate.files.tools.promptfoo import Promptfoo

TOOLS: list[type[Tool]] = [Inspect, Promptfoo, Langfuse, FastChat, ArenaHard, MtBench, AlpacaEval, Answers]


def recognise(table: Table) -> type[Tool] | None:
    row = table.peek()
    return next((tool for tool in TOOLS if row and tool.recognises(row, table.head)), None)


class Readers:
    """The readers of one import."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._made: dict[type[Tool], Tool] = {}

    def find(self, table: Table) -> Tool | None:
        tool = recognise(table)
        if tool and tool not in self._made:
            self._made[tool] = tool(self._options)
        return self._made[tool] if tool else None

    def finish(self) -> Iterator[Record]:
        answers = self._made.get(Answers)
        for reader in self._made.values():
            if isinstance(reader, FastChat | ArenaHard) and isinstance(answers, Answers):
                reader.answers, answers.wanted = answers, True
        for reader in self._made.values():
            yield from reader.finish()
