"""Fitting factors of signals drawn independently of the bank."""

from dataclasses import dataclass

import numpy as np

from hybridsearch.bank.bank import Bank
from hybridsearch.bank.matches import Metric
from hybridsearch.bank.regions import Region, regions
from hybridsearch.physics.waveforms import chirp_mass

CHIRP_MASS_EDGES = (6, 8, 10, 15, 20, 30, 44)
_OFFSETS = np.arange(-6, 7) / 512  # s; a template of other spins may match best 10 ms away


@dataclass(frozen=True, eq=False)
class Fits:
    """Signals from one part of the space, and how well the bank fits each."""

    name: str
    chirp_mass: np.ndarray
    fitting_factor: np.ndarray


def verify_bank(bank: Bank, count: int, seed: int) -> tuple[list[Fits], list[Fits]]:
    """Fits of `count` signals in each region, and of a fifth as many in each chirp-mass bin.

    Signals are uniform in component masses and aligned spins.
    """
    rng = np.random.default_rng([seed, 1])  # never the stream that placed the bank
    templates = bank.metric.vectors(bank.amplitude, bank.phase)

    def fit(name: str, binaries: np.ndarray) -> Fits:
        factors, _ = fitting_factors(bank.metric, binaries, templates, bank.settings.min_match)
        return Fits(name, chirp_mass(binaries[:, 0], binaries[:, 1]), factors)

    parts = regions(bank.settings)
    whole = [fit(region.name, region.draw(rng, count)) for region in parts]
    return whole, [fit(*sample) for sample in _by_chirp_mass(parts[0], count // 5, rng)]


def fitting_factors(
    metric: Metric, binaries: np.ndarray, templates: np.ndarray, enough: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each binary's fitting factor, and the index of the template vector that gives it.

    `Metric.best_match` tries only the templates that match well at zero lag, so it gives a lower
    bound. Where that is below `enough`, the other lags are searched too.
    """
    batches = np.array_split(binaries, len(binaries) // 4096 + 1)
    signals = np.vstack([metric.embed(batch) for batch in batches])
    factors, winners = metric.best_match(signals, templates)
    poor = np.flatnonzero(factors < enough)
    for shift in metric.shifts(_OFFSETS):
        again, others = metric.best_match(signals[poor] * shift, templates)
        better = again > factors[poor]
        factors[poor[better]], winners[poor[better]] = again[better], others[better]
    return factors, winners


def _by_chirp_mass(
    region: Region, count: int, rng: np.random.Generator
) -> list[tuple[str, np.ndarray]]:
    pool = region.draw(rng, 200 * count)
    bins = np.digitize(chirp_mass(pool[:, 0], pool[:, 1]), CHIRP_MASS_EDGES)
    edges = (0, *CHIRP_MASS_EDGES, np.inf)
    return [
        (f"chirp mass {edges[i]:g} to {edges[i + 1]:g}", pool[bins == i][:count])
        for i in np.unique(bins)
    ]
