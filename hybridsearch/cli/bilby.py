"""Write a candidate's configuration and priors for bilby_pipe."""

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path

from hybridsearch.cli.command import Parser, add_channels, add_force, execute


def parser() -> Parser:
    parser = Parser(prog="hybrid-bilby", description=__doc__)
    parser.add_argument("events", type=Path, metavar="EVENTS", help="the output of hybrid-search")
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="for NAME.ini and NAME.prior")
    parser.add_argument(
        "--event", metavar="NAME", help="its name, or its GPS or UTC time (default: the loudest)"
    )
    parser.add_argument(
        "--strain",
        nargs="+",
        default=[],
        metavar="IN",
        help="copy the data from these, given as to hybrid-search (default: Bilby fetches them)",
    )
    add_channels(
        parser, "the channel to copy, or to fetch instead of the search's; GWOSC for open data"
    )
    add_force(parser)
    return parser


def _run(args: argparse.Namespace) -> None:
    from hybridsearch.files import check_folder
    from hybridsearch.report.bilby import BilbyRun
    from hybridsearch.significance.events import SearchResult

    run = BilbyRun.of(SearchResult.read(args.events), args.event, args.strain, args.channels)
    paths = run.paths(args.folder)
    check_folder(args.folder, paths, args.force, [args.events, *map(Path, args.strain)])
    configuration = run.write(args.folder)
    for detector, time in run.glitches:
        print(f"Bilby's {detector} data hold a loud glitch at GPS {time:.1f}; remove it first.")
    print(f"Wrote {', '.join(path.name for path in paths)} in {args.folder}. To run Bilby:\n")
    print(f"    cd {shlex.quote(str(args.folder))} && bilby_pipe {configuration.name}")


def main(args: Sequence[str] | None = None) -> None:
    execute(parser(), _run, args)
