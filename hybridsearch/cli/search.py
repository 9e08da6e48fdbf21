"""Search H1 and L1 strain for binary black hole mergers."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hybridsearch.cli.command import Parser, add_engine, add_force, add_model, add_workers, execute


def parser() -> Parser:
    parser = Parser(prog="hybrid-search", description=__doc__)
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="IN",
        help="HDF5 strain in the challenge's, GWOSC's or gwpy's layout; "
        "write H1:path for a file that names no detector",
    )
    parser.add_argument("output", type=Path, metavar="OUT", help="the HDF5 events file to write")
    parser.add_argument(
        "--slides",
        type=int,
        metavar="N",
        help="time slides, 0 to 10,000 (default: 100, or as many more as make 300,000 s)",
    )
    add_engine(parser)
    add_model(parser)
    add_workers(parser)
    add_force(parser)
    return parser


def _run(args: argparse.Namespace) -> None:
    from hybridsearch.bank.bank import bank_path
    from hybridsearch.files import check_output
    from hybridsearch.strain.hdf import open_strain, refuse_strain, split_source

    refuse_strain(split_source(args.output)[1])
    paths = [split_source(source)[1] for source in args.inputs]
    check_output(args.output, args.force, [*paths, bank_path(args.bank), Path(args.model)])
    strain = [series for source in args.inputs for series in open_strain(source)]

    from hybridsearch.pipeline.search import search
    from hybridsearch.report.events import summary

    result = search(
        strain,
        bank=args.bank,
        model=args.model,
        slides=args.slides,
        workers=args.workers,
        device=args.device,
    )
    replace(result, settings=result.settings | {"inputs": args.inputs}).write(args.output)
    print(summary(result))


def main(args: Sequence[str] | None = None) -> None:
    execute(parser(), _run, args)
