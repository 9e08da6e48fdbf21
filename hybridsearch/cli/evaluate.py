"""Score any search's events as the MLGWSC-1 challenge does, and compare with its entries."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

from hybridsearch.cli.command import Parser, add_force, between, execute


def parser() -> Parser:
    top = Parser(prog="hybrid-evaluate", description=__doc__)
    for flag, count, text in (
        ("--injection-file", None, "the injections in the foreground"),
        ("--foreground-events", "+", "what the search found in the foreground"),
        ("--foreground-files", "+", "the foreground strain; only its segments' times are read"),
        ("--output-file", None, "the HDF5 file to write"),
    ):
        top.add_argument(flag, type=Path, nargs=count, required=True, metavar="FILE", help=text)
    top.add_argument(
        "--background-events",
        type=Path,
        nargs="+",
        default=[],
        metavar="FILE",
        help="what the search found in the background; optional with another --far-from",
    )
    top.add_argument(
        "--far-from",
        choices=("background", "slides", "foreground"),
        default="background",
        help="the false alarms: background events (the default), hybrid-search's time slides, "
        "or foreground events that find no injection",
    )
    top.add_argument(
        "--dataset",
        type=int,
        choices=(1, 2, 3, 4),
        help="compare with the entries published for this dataset, and draw "
        "OUTPUT-sensitivity.png and OUTPUT-found-missed.png",
    )
    top.add_argument("--name", default="This search", help="of the search, in the table and plot")
    top.add_argument(
        "--run-time",
        type=between(float, 0, 10**10),
        metavar="SECONDS",
        help="what searching the foreground took; it is shown scaled to a month",
    )
    top.add_argument(
        "--max-var",
        type=between(float, 0, 1000),
        default=1.0,
        metavar="SECONDS",
        help="the widest window accepted in the events (default: %(default)s)",
    )
    top.add_argument("--verbose", action="store_true", help="report what is read and counted")
    add_force(top)
    return top


def _run(args: argparse.Namespace) -> None:
    from hybridsearch.evaluation.submission import read_submission
    from hybridsearch.report.evaluation import Evaluation
    from hybridsearch.report.outputs import SCORE_PLOTS, checked_outputs, write_outputs

    logging.basicConfig(format="hybrid-evaluate: %(message)s")
    logging.getLogger("hybridsearch").setLevel(logging.INFO if args.verbose else logging.WARNING)
    events = [*args.foreground_events, *args.background_events]
    inputs = [args.injection_file, *args.foreground_files, *events]
    paths = checked_outputs(
        args.output_file, SCORE_PLOTS if args.dataset else (), args.force, inputs
    )
    entry = read_submission(
        args.injection_file,
        args.foreground_events,
        args.foreground_files,
        args.background_events,
        args.far_from,
        args.max_var,
    )
    scored = Evaluation.of_submission(
        entry, args.foreground_files, args.dataset, args.name, args.run_time
    )
    write_outputs(paths, scored.write, scored.figures() if args.dataset else ())
    print(scored.table())
    print("\nWrote", ", ".join(map(str, paths)))


def main(args: Sequence[str] | None = None) -> None:
    execute(parser(), _run, args)
