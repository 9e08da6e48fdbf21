"""Search the strain of two or three detectors for binary black hole mergers."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from hybridsearch.cli.command import (
    Parser,
    add_engine,
    add_force,
    add_workers,
    chosen_engine,
    execute,
)
from hybridsearch.cli.selection import add_selection, chosen_selection, selection_files

_RECORDED = ("inputs", "channels", "masks", "start", "end", "segments", "vetoes")


def parser() -> Parser:
    parser = Parser(prog="hybrid-search", description=__doc__)
    add_selection(parser, "the HDF5 events file to write")
    parser.add_argument(
        "--slides",
        type=int,
        metavar="N",
        help="time slides, 0 to 10,000 (default: 100, or as many more as make 300,000 s)",
    )
    add_engine(parser)
    add_workers(parser)
    add_force(parser)
    return parser


def _run(args: argparse.Namespace) -> None:
    from hybridsearch.files import check_output
    from hybridsearch.strain.hdf import refuse_strain, split_source
    from hybridsearch.strain.sources import open_sources

    refuse_strain(split_source(args.output)[1])
    engine, engine_files = chosen_engine(args)
    check_output(args.output, args.force, [*selection_files(args), *engine_files])
    selection = chosen_selection(args)
    strain = open_sources(*args.inputs, channels=args.channels, masks=args.masks)

    from hybridsearch.pipeline.search import search
    from hybridsearch.report.events import summary

    result = search(strain, slides=args.slides, workers=args.workers, **selection, **engine)
    options = {name: getattr(args, name) for name in _RECORDED}
    result = replace(result, settings=result.settings | options)
    result.write(args.output)
    print(summary(result))


def main(args: Sequence[str] | None = None) -> None:
    execute(parser(), _run, args)
