"""One export, whether a page, the API or a command asks for it."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from annotations import activity
from annotations.errors import InputError
from annotations.models import Project, User
from calibrate.files import exports
from calibrate.gold import Filters, Gold, Table
from calibrate.goldsets import card, sets
from calibrate.goldsets.final import Final


class Export(NamedTuple):
    pieces: Iterator[bytes]
    format: exports.Format
    table: Table

    @property
    def left_out(self) -> str:
        """What the file does not hold, and why."""
        gold = self.table.left_out if isinstance(self.table, Gold) else Counter()
        return card.omissions(gold + self.table.unfit)

    def download(self) -> StreamingHttpResponse:
        disposition = content_disposition_header(True, f"{self.table.title}.{self.format.suffix}")
        headers = {"Content-Disposition": disposition or "", "Cache-Control": "private, no-store"}
        if self.left_out:
            headers["Calibrate-Left-Out"] = self.left_out
        return StreamingHttpResponse(self.pieces, content_type=self.format.media_type, headers=headers)


def export(
    project: Project,
    user: User | None,
    format: str,
    filters: Filters,
    *,
    gold_set: str = "",
    final: bool = False,
    named: bool = False,
) -> Export:
    """Today's gold labels, a frozen set, or the final verdicts. Whatever can be refused is, before the first byte."""
    chosen = exports.find(format)
    table: Table
    if final:
        if gold_set:
            raise InputError("Final verdicts are never part of a gold set. Ask for one or the other.")
        if format.lower() not in exports.TABLES:
            raise InputError(f"Final verdicts come as {', '.join(exports.TABLES)}. The other formats are for gold.")
        table, what = Final(project, filters), "the final verdicts"
    elif gold_set and gold_set != sets.CURRENT:
        table, what = sets.Frozen(sets.find(project, gold_set), filters, named=named), f"the gold set {gold_set}"
    else:
        table, what = Gold(project, filters, named=named), "the current gold labels"
    pieces = chosen.write(table)
    names = ", with annotators' names" if named and not final else ""
    activity.record(project, user, f"Exported {what} as {chosen.title}{names}.")
    return Export(pieces, chosen, table)
