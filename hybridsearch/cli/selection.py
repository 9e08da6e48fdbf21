"""The arguments that say which strain to search."""

import argparse
import functools
from pathlib import Path
from typing import Any

from hybridsearch.cli.command import add_strain_options, between, comma_separated


def add_selection(parser: argparse.ArgumentParser, output: str) -> None:
    """The inputs, the file that `output` describes, and the options of `chosen_selection`."""
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="IN",
        help="HDF5 strain, frames, folders of them, or frame caches; "
        "write H1:path for a file that names no detector",
    )
    parser.add_argument("output", type=Path, metavar="OUT", help=output)
    add_strain_options(parser)
    parser.add_argument(
        "--detectors",
        type=comma_separated,
        metavar="LIST",
        help="two or more of H1, L1, V1 and K1, such as H1,L1 (default: all that are given)",
    )
    gps = between(float, 0, 2**31 - 1)
    parser.add_argument("--start", type=gps, metavar="GPS", help="search nothing earlier")
    parser.add_argument("--end", type=gps, metavar="GPS", help="search nothing later")
    for name, meaning in (
        ("--segments", "use only data inside the GPS spans of every such list"),
        ("--vetoes", "leave out the GPS spans of any such list"),
    ):
        parser.add_argument(name, action="append", default=[], metavar="FILE", help=meaning)


def selection_files(args: argparse.Namespace) -> list[Path]:
    from hybridsearch.strain.hdf import split_source

    lists = map(Path, [*args.segments, *args.vetoes])
    return [*(split_source(source)[1] for source in args.inputs), *lists]


def chosen_selection(args: argparse.Namespace) -> dict[str, Any]:
    """The options for `search`."""
    from hybridsearch.strain.segments import read_spans
    from hybridsearch.strain.spans import intersection

    lists = [read_spans(path) for path in args.segments]
    return {
        "start": args.start,
        "end": args.end,
        "segments": functools.reduce(intersection, lists) if lists else None,
        "vetoes": [span for path in args.vetoes for span in read_spans(path)],
        "detectors": args.detectors,
    }
