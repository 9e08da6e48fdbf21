"""Write one self-contained page on a search's events, or on an evaluation."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from hybridsearch.cli.command import Parser, add_force, between, execute


def parser() -> Parser:
    parser = Parser(prog="hybrid-report", description=__doc__)
    parser.add_argument(
        "input",
        type=Path,
        metavar="EVENTS",
        help="the output of hybrid-search, hybrid-evaluate or hybrid-challenge",
    )
    parser.add_argument("output", type=Path, metavar="REPORT", help="the HTML file to write")
    parser.add_argument(
        "--loudest",
        type=between(int, 0, 1000),
        metavar="N",
        help="draw so many candidates' data (default: the loudest, and up to 30 that noise is "
        "not expected to match once)",
    )
    add_force(parser)
    return parser


def _run(args: argparse.Namespace) -> None:
    from hybridsearch.files import check_page

    check_page(args.output, args.force, [args.input])

    from hybridsearch.report.page import write_report

    write_report(args.input, args.output, args.loudest)
    print(f"Wrote {args.output}")


def main(args: Sequence[str] | None = None) -> None:
    execute(parser(), _run, args)
