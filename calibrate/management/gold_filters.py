"""The options with which `export` and `gold freeze` choose gold labels."""

from argparse import ArgumentParser
from typing import Any

from annotations.models.items import SPLITS
from calibrate.gold import Filters


def add(parser: ArgumentParser) -> None:
    parser.add_argument("--batch", default="", help="only this batch")
    for option, field in (("criterion", "criteria"), ("category", "categories")):
        text = f"only this {option}; repeat it for several"
        parser.add_argument(f"--{option}", dest=field, action="append", default=[], metavar="NAME", help=text)
    parser.add_argument("--min-agreement", type=float, default=0.0, metavar="SHARE", help="1 for unanimous labels")
    parser.add_argument("--min-annotators", type=int, default=0, metavar="N", help="labelled by at least N people")
    parser.add_argument("--split", choices=SPLITS, default="", help="only this half of the questions")


def read(options: dict[str, Any]) -> Filters:
    return Filters(**{field: options[field] for field in Filters.__struct_fields__})
