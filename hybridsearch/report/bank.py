"""Describing a bank and its fitting factors."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from hybridsearch.bank.bank import Bank
from hybridsearch.bank.settings import BankSettings
from hybridsearch.bank.verify import FittingFactors
from hybridsearch.evaluation.recovery import SNR
from hybridsearch.files import atomic
from hybridsearch.physics.populations import LIGHT_BINARIES, binary_class
from hybridsearch.physics.waveforms import APPROXIMANT, chirp_mass

_PLACEMENT = ("tail_mass", "min_match", "seed")  # settings that an imported bank does not have


def describe_bank(bank: Bank) -> str:
    masses = chirp_mass(bank.binaries[:, 0], bank.binaries[:, 1])
    coarse = sum(len(part.coarse) for part in bank.parts)
    facts = {
        "templates": f"{len(bank):,}, reached from {coarse:,} coarse ones",
        "waveform": APPROXIMANT,
        "covers": bank.settings.coverage,
        "chirp mass": f"{masses.min():.1f} to {masses.max():.1f}",
        "longest": f"{bank.duration.max():.1f} s",
        "prior": _prior(bank),
    }
    for name, value in asdict(bank.settings).items():
        if value is not None and not (bank.settings.imported and name in _PLACEMENT):
            facts[name] = f"{value:g}" if isinstance(value, float) else value
    return "\n".join(f"{name:<16}{value}" for name, value in facts.items())


def _prior(bank: Bank) -> str:
    """Return in words how the prior is shared among the classes that the bank has."""
    if not any(part.is_long for part in bank.parts):
        return _black_holes_prior(bank.settings)
    classes = binary_class(bank.binaries[:, 0], bank.binaries[:, 1])
    light = (name for name in LIGHT_BINARIES if name in classes)
    shares = ", ".join(f"{name} {bank.prior[classes == name].sum():.0%}" for name in light)
    rest = f"; the rest {_black_holes_prior(bank.settings)}" if "bbh" in classes else ""
    return f"{shares}, even in log chirp mass{rest}"


def _black_holes_prior(settings: BankSettings) -> str:
    if settings.imported:
        return "smooth in chirp mass, peaking at 30; favours equal masses and small spins"
    if settings.total_mass:
        return "detections uniform in the logarithms of the masses"
    return "uniform in volume and the core's masses, tempered; falls smoothly in any tail"


def verification_table(
    samples: list[FittingFactors], found: list[np.ndarray], min_match: float
) -> str:
    """Return a table of the shares fitted to `min_match` and to 0.9, and the numbers found.

    `found` says, for each sample, whether the search found each of those injected from it.
    """
    lines = [
        f"{'':<24}{'signals':>8}{f'>= {min_match:g}':>16}{'>= 0.9':>16}{'mean':>8}{'least':>8}"
        f"{f'found at SNR {SNR:g}':>18}"
    ]
    for fits, is_found in zip(samples, found, strict=True):
        factors = fits.fitting_factor
        shares = (np.mean(factors >= level) for level in (min_match, 0.9))
        cells = (f"{p:.1%} ± {np.sqrt(p * (1 - p) / len(factors)):.1%}" for p in shares)
        lines.append(
            f"{fits.name:<24}{len(factors):>8}{''.join(f'{cell:>16}' for cell in cells)}"
            f"{factors.mean():>8.3f}{factors.min():>8.3f}"
            f"{f'{is_found.sum()} of {len(is_found)}':>18}"
        )
    return "\n".join(lines)


def plot_fitting_factors(
    regions: list[FittingFactors], bins: list[FittingFactors], min_match: float, path: Path
) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogFormatter

    figure = Figure(figsize=(10, 4), layout="constrained")
    scatter, cumulative = figure.subplots(1, 2, sharey=True, width_ratios=(2, 1))
    for fits in bins:
        scatter.plot(fits.chirp_mass, fits.fitting_factor, "C0.", markersize=1, alpha=0.4)
    for fits in regions:
        scatter.plot(fits.chirp_mass, fits.fitting_factor, ".", markersize=1, alpha=0.4)
        cumulative.ecdf(fits.fitting_factor, orientation="horizontal", label=fits.name)
    for axes in (scatter, cumulative):
        axes.axhline(min_match, color="black", linestyle="--", linewidth=0.8)
    scatter.set(xscale="log", xlabel="Chirp mass (solar masses)", ylabel="Fitting factor")
    scatter.xaxis.set_major_formatter(LogFormatter())
    scatter.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
    cumulative.set(xscale="log", xlabel="Share of signals fitted less well")
    cumulative.legend(loc="lower right")
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=120)
