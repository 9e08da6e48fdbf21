"""Write background, foreground and injection files for the datasets of MLGWSC-1."""

import argparse
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from hybridsearch.cli.command import (
    Parser,
    add_force,
    add_noise,
    add_workers,
    between,
    chosen_glitches,
    execute,
)
from hybridsearch.cli.population import add_population, chosen_bursts
from hybridsearch.errors import InputError

if TYPE_CHECKING:
    from hybridsearch.simulation.datasets import Dataset
    from hybridsearch.simulation.strain_files import Kind


def parser() -> Parser:
    top = Parser(prog="hybrid-simulate", description=__doc__)
    top.add_argument(
        "-d",
        "--dataset",
        "--data-set",
        type=int,
        choices=(1, 2, 3, 4),
        default=1,
        help="1 to 3 have Gaussian noise, 4 real noise (default: 1)",
    )
    for short, kind, text in (
        ("-b", "background", "the noise alone"),
        ("-f", "foreground", "the noise plus signals"),
        ("-i", "injection", "the signals' parameters"),
    ):
        top.add_argument(
            short, f"--output-{kind}-file", type=Path, metavar="FILE", help=f"where to write {text}"
        )
    top.add_argument(
        "--duration",
        type=between(int, 1, 10**9),
        metavar="SECONDS",
        help="of livetime (default: 30 days, or all of --segments or --noise if that is less)",
    )
    top.add_argument(
        "--start-offset",
        type=between(int, 0, 10**9),
        default=0,
        metavar="SECONDS",
        help="livetime to skip, to make the same data in several parts (default: 0)",
    )
    top.add_argument(
        "--segments",
        type=Path,
        metavar="FILE",
        help="a text list of GPS starts and ends (default: O3a-like segments of 2 to 28 hours)",
    )
    add_noise(top)
    add_population(top, ("bns", "nsbh", "light-bbh"), "the dataset's")
    top.add_argument(
        "--injection-file", type=Path, metavar="FILE", help="inject these instead of drawing any"
    )
    top.add_argument(
        "--compress", action="store_true", help="store with gzip and shuffle, as the challenge does"
    )
    top.add_argument("--verbose", action="store_true", help="list each segment and its PSDs")
    add_workers(top)
    add_force(top)
    return top


def run(args: argparse.Namespace) -> None:
    named: dict[Kind, Path] = {
        "background": args.output_background_file,
        "foreground": args.output_foreground_file,
    }
    strain = {kind: path for kind, path in named.items() if path}
    outputs = [path for path in (*strain.values(), args.output_injection_file) if path]
    _check_outputs(outputs, args)

    from hybridsearch.files import atomic
    from hybridsearch.simulation.strain_files import write_strain

    dataset = _dataset(args)
    _check_space(list(strain.values()), dataset, args.compress)
    with ExitStack() as stack:
        scratch = {path: stack.enter_context(atomic(path)) for path in outputs}
        if args.output_injection_file and args.injection_file:
            shutil.copyfile(args.injection_file, scratch[args.output_injection_file])
        elif args.output_injection_file:
            dataset.injections.write(scratch[args.output_injection_file])
        if strain:
            paths = {kind: scratch[path] for kind, path in strain.items()}
            write_strain(dataset, paths, args.compress, args.workers)
    print(dataset.describe(args.verbose))
    print(f"Wrote {', '.join(map(str, outputs))}")


def _check_outputs(outputs: list[Path], args: argparse.Namespace) -> None:
    if not outputs:
        raise InputError("there is nothing to write; name output files with -b, -f or -i")
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("two outputs are the same file; give -b, -f and -i different names")

    from hybridsearch.files import check_output
    from hybridsearch.strain.hdf import split_source
    from hybridsearch.strain.sources import source_files

    inputs = [split_source(source)[1] for source in args.noise]
    inputs += [file for path in inputs for file in source_files(path)]
    inputs += filter(None, (args.segments, args.injection_file, args.waveform, args.glitch_samples))
    inputs += args.psds.glob("*/psd-*.hdf") if args.psds else []
    for path in outputs:
        check_output(path, args.force, inputs)


def _dataset(args: argparse.Namespace) -> "Dataset":
    from hybridsearch.physics.populations import LIGHT_BINARIES
    from hybridsearch.simulation.datasets import make_dataset
    from hybridsearch.simulation.injections import Injections
    from hybridsearch.simulation.segments import read_segments

    dataset = make_dataset(
        args.dataset,
        args.duration,
        args.seed,
        start_offset=args.start_offset,
        segments=args.segments and read_segments(args.segments),
        psds=args.psds,
        noise=args.noise,
        injections=args.injection_file and Injections.read(args.injection_file),
        population=chosen_bursts(args) or LIGHT_BINARIES.get(args.population),
        glitches=chosen_glitches(args),
    )
    if args.injection_file and not dataset.inside.any():
        raise InputError(
            f"no injection in {args.injection_file} merges during the data, which run from GPS "
            f"{dataset.segments[0].start} to {dataset.segments[-1].end}; "
            "cover their times with --segments, or with --start-offset and --duration"
        )
    return dataset


def _check_space(paths: list[Path], dataset: "Dataset", compress: bool) -> None:
    """Refuse files that cannot fit. Compression at best halves them."""
    size = sum(series.length for series in dataset.background) * (4 if compress else 8)
    folders = [path.resolve().parent for path in paths]
    files_on = Counter(folder.stat().st_dev for folder in folders)
    for folder in folders:
        needed, free = size * files_on[folder.stat().st_dev], shutil.disk_usage(folder).free
        if needed > free:
            raise InputError(
                f"the strain needs at least {needed / 1e9:,.1f} GB and {folder} has "
                f"{free / 1e9:,.1f} GB free; lower --duration or write elsewhere"
            )


def main(args: Sequence[str] | None = None) -> None:
    execute(parser(), run, args)
