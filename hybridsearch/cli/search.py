"""Search the strain of one to three detectors for compact binary mergers, and for bursts."""

import argparse
import re
from collections.abc import Sequence

from hybridsearch.cli.command import (
    Parser,
    add_engine,
    add_force,
    add_workers_or_scheduler,
    chosen_stages,
    execute,
    resumable,
    stage_files,
)
from hybridsearch.cli.selection import (
    add_background,
    add_selection,
    chosen_selection,
    selection_files,
)

# The options that the events file records.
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
    add_background(parser)
    add_engine(parser)
    add_workers_or_scheduler(parser)
    parser.add_argument(
        "--shard",
        type=_shard,
        metavar="I/N",
        help="search only share I of N, and write it to OUT for hybrid-merge; 0/N is N/N",
    )
    add_force(parser)
    return parser


def _shard(text: str) -> tuple[int, int]:
    given = re.fullmatch(r"(\d+)/0*([1-9]\d{0,5})", text)
    if not given or int(given[1]) > int(given[2]):
        raise argparse.ArgumentTypeError(f"{text} is not I/N, with I up to N and N below a million")
    return int(given[1]), int(given[2])


def _run(args: argparse.Namespace) -> None:
    from hybridsearch.files import check_output
    from hybridsearch.strain.hdf import refuse_strain, split_source

    refuse_strain(split_source(args.output)[1])
    inputs = [*selection_files(args), *stage_files(args), *filter(None, [args.background])]
    check_output(args.output, args.force, inputs)
    with resumable(args, args.output) as running:
        selection = chosen_selection(args)

        from hybridsearch.pipeline.search import SearchPlan
        from hybridsearch.report.events import summary

        plan = SearchPlan.of(selection, chosen_stages(args), args.slides, args.background)
        plan = plan.recording({name: getattr(args, name) for name in _RECORDED})
        if args.shard:
            number, count = args.shard
            shard = plan.run_shard(number, count, device=args.device, **running)
            shard.write(args.output)
            message = (
                f"Wrote shard {shard.number}/{shard.count}, with {shard.results.chunks:,} of "
                f"{len(plan.chunks):,} chunks, to {args.output}. "
                "Give all the shards to hybrid-merge."
            )
        else:
            result = plan.run(device=args.device, **running)
            result.write(args.output)
            message = summary(result)
    print(message)


def main(args: Sequence[str] | None = None) -> None:
    execute(parser(), _run, args)
