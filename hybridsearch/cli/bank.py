"""Build, describe and verify template banks."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from hybridsearch.cli.command import Parser, add_force, add_seed, between, execute
from hybridsearch.errors import InputError

_SETTINGS: dict[str, tuple[Callable[[str], object], str]] = {
    "min-mass": (between(float, 1, 1000), "lightest component, in solar masses (default: 7)"),
    "max-mass": (between(float, 1, 1000), "heaviest component of the core (default: 50)"),
    "tail-mass": (
        between(float, 1, 1000),
        "heaviest component of the tail "
        "(default: up to a total mass of 1,000; no tail if --max-mass is given)",
    ),
    "max-mass-ratio": (between(float, 1.01, 50), "heavier over lighter mass (default: 10)"),
    "min-spin": (between(float, -1, 1), "lowest aligned spin (default: minus --max-spin)"),
    "max-spin": (between(float, -1, 1), "highest aligned spin (default: 0.99)"),
    "max-star-spin": (between(float, 0, 1), "highest spin below 3 solar masses (default: 0.05)"),
    "psd": (str, "a PSD or ASD file, the name of a LAL noise curve, or O3 (the default)"),
    "f-lower": (between(float, 10, 100), "start frequency, in Hz (default: 20)"),
    "min-match": (between(float, 0.8, 0.995), "match to cover the space to (default: 0.97)"),
}


def parser() -> Parser:
    top = Parser(prog="hybrid-bank", description=__doc__)
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    build = commands.add_parser("build", help="make a bank; with no options, the default")
    build.add_argument("output", type=Path, metavar="OUT", help="the HDF5 file to write")
    for name, (kind, text) in _SETTINGS.items():
        build.add_argument(f"--{name}", type=kind, default=argparse.SUPPRESS, help=text)
    add_seed(build, "the placement")
    build.add_argument(
        "--total-mass",
        type=between(float, 2, 3000),
        nargs=2,
        metavar=("MIN", "MAX"),
        help="cover this range instead of a core and a tail, with a prior even in log mass",
    )
    add_force(build)
    build.set_defaults(run=_build)

    info = commands.add_parser("info", help="describe a bank")
    info.set_defaults(run=_info)
    verify = commands.add_parser("verify", help="measure how well signals are fitted and found")
    verify.set_defaults(run=_verify)
    for command in (info, verify):
        command.add_argument(
            "bank",
            nargs="?",
            default="bbh",
            help="a file, ours or PyCBC's; bbh (the default); broad; or imbh",
        )
    verify.add_argument(
        "--signals",
        type=between(int, 10, 100_000),
        default=10_000,
        help="in each region (default: %(default)s)",
    )
    verify.add_argument(
        "--injections",
        type=between(int, 1, 10_000),
        default=50,
        help="signals of each row to search for in simulated noise (default: %(default)s)",
    )
    add_seed(verify, "the signals")
    verify.add_argument(
        "--plot",
        type=Path,
        default=Path("fitting-factors.png"),
        help="a .png, .pdf or .svg file (default: %(default)s)",
    )
    add_force(verify)
    return top


def _build(args: argparse.Namespace) -> None:
    from hybridsearch.bank.build import build_bank
    from hybridsearch.bank.settings import BankSettings
    from hybridsearch.files import check_output
    from hybridsearch.report.bank import describe_bank
    from hybridsearch.strain.hdf import refuse_strain

    given = {
        name: value for name, value in vars(args).items() if name.replace("_", "-") in _SETTINGS
    }
    if "max_mass" in given:
        given.setdefault("tail_mass", args.max_mass)
    if "max_spin" in given:
        given.setdefault("min_spin", -args.max_spin)
    settings = BankSettings(**given, seed=args.seed)
    if args.total_mass:
        if given.keys() & {"min_mass", "max_mass", "tail_mass"}:
            raise InputError("--total-mass replaces the limits on the components; omit those")
        settings = settings.with_total_mass(*args.total_mass)
    refuse_strain(args.output)
    check_output(args.output, args.force, [Path(settings.psd)])
    bank = build_bank(settings)
    bank.write(args.output)
    print(describe_bank(bank))


def _info(args: argparse.Namespace) -> None:
    from hybridsearch.bank.imported import open_bank
    from hybridsearch.report.bank import describe_bank

    print(describe_bank(open_bank(args.bank)))


def _verify(args: argparse.Namespace) -> None:
    import numpy as np

    from hybridsearch.bank.imported import open_bank
    from hybridsearch.bank.verify import verify_bank
    from hybridsearch.evaluation.recovery import recovered
    from hybridsearch.files import check_plot
    from hybridsearch.report.bank import plot_fitting_factors, verification_table

    check_plot(args.plot, args.force)
    bank = open_bank(args.bank)
    regions, bins = verify_bank(bank, args.signals, args.seed)
    injected = [fits.binaries[: args.injections] for fits in regions + bins]
    is_found = recovered(args.bank, np.vstack(injected), args.seed)
    by_row = np.split(is_found, np.cumsum([len(binaries) for binaries in injected])[:-1])
    print(verification_table(regions + bins, by_row, bank.settings.min_match))
    plot_fitting_factors(regions, bins, bank.settings.min_match, args.plot)
    print(f"Plot: {args.plot}")


def main(args: Sequence[str] | None = None) -> None:
    execute(parser(), lambda options: options.run(options), args)
