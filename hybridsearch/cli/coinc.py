"""Write each loud candidate's coinc.xml and p_astro.json, for BAYESTAR and GraceDB."""

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path

from hybridsearch.cli.command import Parser, add_channels, add_force, between, execute
from hybridsearch.errors import InputError


def parser() -> Parser:
    parser = Parser(prog="hybrid-coinc", description=__doc__)
    parser.add_argument("events", type=Path, metavar="EVENTS", help="the output of hybrid-search")
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", help="for GPS-coinc.xml and GPS-p_astro.json"
    )
    parser.add_argument(
        "--loudest",
        type=between(int, 1, 10**6),
        metavar="N",
        help="write only so many (default: every candidate whose SNR series were kept)",
    )
    add_channels(parser, "the channel to name instead of the search's")
    add_force(parser)
    return parser


def _run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from hybridsearch.files import check_folder
    from hybridsearch.report.coinc import (
        bayestar_options,
        channels_of,
        source_classes,
        write_coinc,
        write_p_astro,
    )
    from hybridsearch.significance.events import SearchResult

    result = SearchResult.read(args.events)
    loud = result.loud_with_template
    if len(result.loud) and not len(loud):
        raise InputError(
            f"the loud candidates of {args.events} are bursts, and coinc.xml needs a template; "
            "search with a bank"
        )
    if not len(loud):
        raise InputError(
            f"{args.events} has no loud candidate; for a quiet one, search the minute around it "
            "alone, with --start and --end"
        )
    events = {index: result.event(index) for index in loud[: args.loudest]}
    stems = {index: f"{event['time']:.3f}" for index, event in events.items()}
    coincs = {index: args.folder / f"{stem}-coinc.xml" for index, stem in stems.items()}
    classified = [index for index, event in events.items() if source_classes(event)]
    p_astros = {index: args.folder / f"{stems[index]}-p_astro.json" for index in classified}
    check_folder(args.folder, [*coincs.values(), *p_astros.values()], args.force, [args.events])
    for index, path in tqdm(coincs.items(), "Writing", leave=False, delay=2):
        write_coinc(result, index, path, args.channels)
    for index, path in p_astros.items():
        write_p_astro(result, index, path)

    print(f"Wrote {len(coincs):,} coinc.xml and {len(p_astros):,} p_astro.json in {args.folder}.")
    if len(p_astros) < len(coincs):
        print("A candidate with no p_astro, or no source masses, has no p_astro.json.")
    if bursts := len(result.loud) - len(loud):
        print(f"Bursts have no template, and so no coinc.xml: {bursts:,} left out.")
    if unnamed := set(result.settings["detectors"]) - set(channels_of(result, args.channels)):
        print(f"The search recorded no channel for {' or '.join(sorted(unnamed))}; see --channel.")
    folder = args.folder.resolve()
    loudest = folder / coincs[loud[0]].name
    command = ["bayestar-localize-coincs", *bayestar_options(result), "-o", folder, loudest]
    print(f"For a sky map of the loudest, as 1.fits:\n\n    {shlex.join(map(str, command))}")


def main(args: Sequence[str] | None = None) -> None:
    execute(parser(), _run, args)
