"""Train the model that re-ranks candidates, on your own strain or on simulated noise."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from hybridsearch.cli.command import (
    Parser,
    add_device,
    add_force,
    add_seed,
    add_strain_options,
    add_workers,
    between,
    execute,
)
from hybridsearch.cli.selection import add_segment_lists, chosen_segment_lists
from hybridsearch.errors import InputError

_DURATION = 360_000  # s


def parser() -> Parser:
    top = Parser(prog="hybrid-train-xgb", description=__doc__)
    top.add_argument(
        "strain",
        nargs="*",
        metavar="STRAIN",
        help="as for hybrid-search (default: simulated noise)",
    )
    top.add_argument(
        "model", type=Path, metavar="MODEL", help="the JSON file to write, with two plots beside it"
    )
    top.add_argument(
        "--form",
        choices=("residual", "published", "best"),
        default="residual",
        help="residual (the default) keeps stat on the scale of an SNR; "
        "best fits both, and keeps the one that wins on held-out time",
    )
    top.add_argument(
        "--allow-worse",
        action="store_true",
        help="write the model even if it does worse than the shipped one on held-out time",
    )
    top.add_argument("--grid-search", action="store_true", help="tune subsample and gamma")
    top.add_argument(
        "--signals",
        type=between(int, 500, 10**6),
        default=30_000,
        help="mergers to inject; short data are used again to hold them (default: %(default)s)",
    )
    add_seed(top, "the injections, the trees and any simulated noise")
    add_strain_options(top)
    add_segment_lists(top)
    simulated = top.add_argument_group("simulated noise")
    simulated.add_argument(
        "--duration",
        type=between(int, 8192, 10**8),
        metavar="SECONDS",
        help=f"of simulated noise (default: {_DURATION})",
    )
    simulated.add_argument(
        "--leave-out", action="append", default=[], metavar="FAMILY", help="a glitch family to omit"
    )
    simulated.add_argument(
        "--glitch-samples", type=Path, metavar="FILE", help="mix in your own glitches"
    )
    top.add_argument("--bank", default="bbh", help="a bank file, bbh (the default), broad or imbh")
    top.add_argument(
        "--burst", action="store_true", help="train the model for bursts, in place of a bank's"
    )
    add_device(top)
    add_workers(top)
    add_force(top)
    return top


def _run(args: argparse.Namespace) -> None:
    from hybridsearch.bank.bank import bank_path
    from hybridsearch.physics.glitch_families import FAMILIES
    from hybridsearch.report.outputs import checked_outputs, write_outputs
    from hybridsearch.strain.hdf import split_source
    from hybridsearch.strain.sources import open_sources

    if args.strain and (args.duration or args.leave_out or args.glitch_samples):
        raise InputError(
            "--duration, --leave-out and --glitch-samples are for simulated noise; "
            "omit them or the strain"
        )
    if not args.strain and (args.segments or args.vetoes):
        raise InputError("--segments and --vetoes are for your own strain; give it, or omit them")
    if args.burst and args.form != "residual":
        raise InputError("the model for bursts has only one form; leave out --form")
    if unknown := set(args.leave_out) - set(FAMILIES):
        raise InputError(f"{min(unknown)} is no glitch family; choose from {', '.join(FAMILIES)}")
    sources = [*args.strain, *args.segments, *args.vetoes]
    inputs = [bank_path(args.bank), *(split_source(source)[1] for source in sources)]
    paths = checked_outputs(args.model, ("efficiency", "importance"), args.force, inputs)
    if args.model.suffix != ".json":
        raise InputError(f"{args.model} is not a name for a model; end it in .json")
    segment_lists = chosen_segment_lists(args)
    strain = open_sources(*args.strain, channels=args.channels, masks=args.masks)

    from hybridsearch.ranking.forms import TRAINED_FORMS
    from hybridsearch.report.training import plot_efficiency, plot_importance, training_table
    from hybridsearch.simulation.glitches import Glitches
    from hybridsearch.training.noise import training_noise
    from hybridsearch.training.train import train
    from hybridsearch.workers.journal import Journal

    if not strain:
        families = tuple(name for name in FAMILIES if name not in args.leave_out)
        glitches = Glitches(families, samples=args.glitch_samples)
        strain = training_noise(args.duration or _DURATION, args.seed, glitches, args.burst)
    with Journal.beside(args.model) as journal:
        training = train(
            strain,
            simulated=not args.strain,
            bank=args.bank,
            burst=args.burst,
            forms=TRAINED_FORMS if args.form == "best" else [args.form],
            signals=args.signals,
            grid_search=args.grid_search,
            seed=args.seed,
            workers=args.workers,
            device=args.device,
            journal=journal,
            **segment_lists,
        )
        print(training_table(training), flush=True)
        if not args.allow_worse:  # the journal stays, so that a second run searches nothing
            training.refuse_if_worse("--allow-worse")
        training.model.record["left_out"] = args.leave_out
        write_outputs(
            paths, training.model.write, [plot_efficiency(training), plot_importance(training)]
        )
    print("\nWrote", ", ".join(map(str, paths)))


def main(args: Sequence[str] | None = None) -> None:
    execute(parser(), _run, args)
