"""The options that choose what `hybrid-simulate` and `hybrid-sensitivity` inject."""

import argparse
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hybridsearch.errors import InputError

if TYPE_CHECKING:
    from hybridsearch.physics.burst_populations import BurstPopulation

_BURST_FAMILIES = ("sine-gaussian", "white-noise")
_RANGES = {  # by a population's field: the option, and its help
    "hrss": ("--hrss", "per root Hz (default: 1e-23:2e-21)"),
    "frequency": ("--frequency", "at the centre, in Hz (default: 70:420; white noise, 100:400)"),
    "q": ("--q", "of sine-Gaussians (default: 6:60)"),
    "bandwidth": ("--bandwidth", "of white noise, in Hz (default: 100)"),
    "duration": ("--burst-duration", "of white noise, in s (default: 0.1)"),
}


def add_population(parser: argparse.ArgumentParser, mergers: Sequence[str], default: str) -> None:
    """Add `--population`, with some classes of `mergers`, and what `chosen_bursts` reads."""
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--population",
        choices=(*mergers, *_BURST_FAMILIES),
        help=f"the mergers or bursts to draw (default: {default})",
    )
    either.add_argument(
        "--waveform",
        type=Path,
        metavar="FILE",
        help="draw bursts of this shape: text with time, h+ and perhaps hx, or HDF5",
    )
    for name, (option, meaning) in _RANGES.items():
        parser.add_argument(
            option, dest=f"burst_{name}", type=_range, metavar="A[:B]", help=meaning
        )


def _range(text: str) -> tuple[float, float]:
    low, colon, high = text.partition(":")
    try:
        return float(low), float(high if colon else low)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is neither a number nor LOW:HIGH") from None


def chosen_bursts(args: argparse.Namespace) -> "BurstPopulation | None":
    """Return the bursts to draw, if any. Refuse options that would have no effect."""
    from hybridsearch.physics.burst_populations import (
        SineGaussians,
        UserWaveforms,
        WhiteNoiseBursts,
    )
    from hybridsearch.simulation.waveform_file import read_waveform

    ranges = {name: value for name in _RANGES if (value := getattr(args, f"burst_{name}"))}
    families = dict(zip(_BURST_FAMILIES, (SineGaussians, WhiteNoiseBursts), strict=True))
    family: Any = UserWaveforms if args.waveform else families.get(args.population)
    known = [field.name for field in dataclasses.fields(family)] if family else []
    if unused := [_RANGES[name][0] for name in ranges if name not in known]:
        raise InputError(
            f"{unused[0]} does not apply to these injections; "
            "leave it out, or give the --population of bursts that it describes"
        )
    if family and args.injection_file:
        raise InputError("--injection-file replaces the bursts to be drawn; give one or the other")
    if args.waveform:
        return UserWaveforms(read_waveform(args.waveform), args.waveform.name, **ranges)
    return family(**ranges) if family else None
