"""Inject into strain, and measure the volume-time for mergers or the efficiency for bursts."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hybridsearch.cli.command import (
    Parser,
    add_engine,
    add_force,
    add_seed,
    add_workers_or_scheduler,
    between,
    chosen_stages,
    execute,
    resumable,
    stage_files,
)
from hybridsearch.cli.population import add_population, chosen_bursts
from hybridsearch.cli.selection import (
    add_selection,
    chosen_selection,
    selection_files,
)
from hybridsearch.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hybridsearch.evaluation.efficiency import Efficiency
    from hybridsearch.evaluation.survey import Source
    from hybridsearch.evaluation.volume_time import VolumeTime


def parser() -> Parser:
    top = Parser(prog="hybrid-sensitivity", description=__doc__)
    add_selection(top, "the HDF5 file to write, with plots beside it")
    source = top.add_mutually_exclusive_group()
    source.add_argument(
        "--injections",
        type=between(int, 100, 10**7),
        default=2000,
        metavar="N",
        help="to draw from the population (default: %(default)s)",
    )
    source.add_argument(
        "--injection-file",
        type=Path,
        metavar="FILE",
        help="inject these instead of drawing any: PyCBC's HDF5, a sim_inspiral table, or one of "
        "the LVK's sets, which is reweighted to the population",
    )
    add_population(top, ("bbh", "bns", "nsbh"), "bbh, which is Power Law + Peak")
    top.add_argument(
        "--masses",
        type=between(float, 1, 500),
        nargs=2,
        metavar=("M1", "M2"),
        help="a population of log-normal source masses around these, as in GWTC-3's table; "
        "below 3 is a neutron star",
    )
    top.add_argument(
        "--uniform-in",
        choices=("volume", "distance", "log-distance"),
        help="how the file's distances were drawn; without this or volumes in the file, "
        "its injections are only counted",
    )
    limits = top.add_mutually_exclusive_group()
    for option, name in (("--distances", "distances"), ("--chirp-distances", "chirp distances")):
        limits.add_argument(
            option,
            type=between(float, 0, 1e12),
            nargs=2,
            metavar=("MIN", "MAX"),
            help=f"the {name} between which they were drawn, in Mpc",
        )
    add_seed(top, "the draw")
    top.add_argument(
        "--slides",
        type=between(int, 1, 10_000),
        metavar="N",
        help="time slides, which set the thresholds (default: 100, or more to make 30 months; "
        "with three detectors, as for hybrid-search)",
    )
    add_engine(top)
    add_workers_or_scheduler(top)
    add_force(top)
    return top


def _chosen_source(args: argparse.Namespace) -> "Source":
    """Return the population to draw from, or the injections of the file."""
    from hybridsearch.evaluation.injection_set import InjectionSet
    from hybridsearch.evaluation.survey import open_injections
    from hybridsearch.physics.populations import COSMIC_POPULATIONS, LogNormalMasses

    if args.masses and (args.population or args.waveform):
        raise InputError("--masses is a population of its own; leave it out, or the other choice")
    if bursts := chosen_bursts(args):
        return bursts
    if args.injection_file and not (args.masses or args.population):
        return open_injections(args.injection_file)
    population = COSMIC_POPULATIONS[args.population or "bbh"]
    if args.masses:
        population = LogNormalMasses(max(args.masses), min(args.masses))
    return InjectionSet(args.injection_file, population) if args.injection_file else population


def _shown(measured: "VolumeTime | Efficiency") -> tuple[str, list["Figure"]]:
    """Return the tables and the plots."""
    from hybridsearch.evaluation.efficiency import Efficiency
    from hybridsearch.report.efficiency import efficiency_table, plot_efficiency
    from hybridsearch.report.volume_time import plot_by_mass, plot_volume_time, volume_time_table

    if isinstance(measured, Efficiency):
        return efficiency_table(measured), [plot_efficiency(measured)]
    return volume_time_table(measured), [plot_volume_time(measured), plot_by_mass(measured)]


def _run(args: argparse.Namespace) -> None:
    limits = args.distances or args.chirp_distances
    if bool(limits) != bool(args.uniform_in):
        raise InputError(
            "the distribution of distances is half stated; "
            "give --uniform-in together with --distances or --chirp-distances"
        )

    from hybridsearch.evaluation.distances import Distances
    from hybridsearch.evaluation.survey import are_bursts, measure_sensitivity, with_long_background
    from hybridsearch.pipeline.search import SearchPlan
    from hybridsearch.report.outputs import checked_outputs, write_outputs

    is_chirp = bool(args.chirp_distances)
    distances = Distances(args.uniform_in, limits[0], limits[1], is_chirp) if limits else None
    inputs = [
        *stage_files(args),
        *selection_files(args),
        *filter(None, [args.injection_file, args.waveform]),
    ]
    source = _chosen_source(args)
    plots = ["efficiency"] if are_bursts(source) else ["volume-time", "by-mass"]
    paths = checked_outputs(args.output, plots, args.force, inputs)
    with resumable(args, args.output) as running:
        plan = SearchPlan.of(chosen_selection(args), chosen_stages(args), args.slides)
        if args.slides is None:
            plan = with_long_background(plan)
        measured = measure_sensitivity(
            plan, source, args.injections, args.seed, distances, device=args.device, **running
        )
        table, figures = _shown(measured)
        write_outputs(paths, measured.write, figures)
    print(table)
    print("\nWrote", ", ".join(map(str, paths)))


def main(args: Sequence[str] | None = None) -> None:
    execute(parser(), _run, args)
