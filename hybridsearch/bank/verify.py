"""Fitting factors of signals drawn independently of the bank."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from hybridsearch.bank.bank import Bank
from hybridsearch.bank.expansion import Expansion
from hybridsearch.bank.long_waveforms import typical_power, without_trend
from hybridsearch.bank.matches import InnerProduct
from hybridsearch.bank.part import Part
from hybridsearch.bank.regions import regions
from hybridsearch.errors import InputError
from hybridsearch.physics.waveforms import chirp_mass

CHIRP_MASS_EDGES = (6, 8, 10, 15, 20, 30, 44)
_OFFSETS = np.arange(-6, 7) / 512  # s; a template of other spins may match best 10 ms away
_NEAR = 2.0  # factor in chirp mass beyond a part of a bank, within which it is tried
_SHORTLIST, _LAGS = 24, np.arange(-16, 17) / 4096  # long templates that are tried, and at what s


@dataclass(frozen=True, eq=False)
class FittingFactors:
    """Signals from one part of the space, and how well the bank fits each."""

    name: str
    chirp_mass: np.ndarray
    fitting_factor: np.ndarray
    binaries: np.ndarray  # (signals, 4): mass1, mass2, spin1z, spin2z


def verify_bank(
    bank: Bank, count: int, seed: int
) -> tuple[list[FittingFactors], list[FittingFactors]]:
    """Return fitting factors of `count` signals in each region, and a fifth as many by mass.

    Signals are uniform in aligned spins and in component masses, or in their logarithms for a
    bank that covers a range of total mass.
    """
    rng = np.random.default_rng([seed, 1])  # never the stream that placed the bank

    def fit(name: str, binaries: np.ndarray) -> FittingFactors:
        factors = best_fits(bank, binaries)
        return FittingFactors(name, chirp_mass(binaries[:, 0], binaries[:, 1]), factors, binaries)

    covered, slope = regions(bank.settings), -1 if bank.settings.total_mass else 0
    if not covered:
        raise InputError("the bank spans no range of masses; verify one whose templates differ")
    whole = [fit(region.name, region.draw(rng, count, slope)) for region in covered]
    pool = covered[0].draw(rng, 200 * (count // 5), slope)
    return whole, [fit(name, inside[: count // 5]) for name, inside in _by_mass(pool, bank)]


def best_fits(bank: Bank, binaries: np.ndarray) -> np.ndarray:
    """Return the fitting factors of binaries, shape (n, 4), in any part of a bank."""
    enough = bank.settings.min_match
    return np.max([_in_part(part, binaries, enough) for part in bank.parts], axis=0)


def fitting_factors(
    inner_product: InnerProduct, binaries: np.ndarray, templates: np.ndarray, enough: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each binary's fitting factor, and the index of the template vector that gives it.

    `InnerProduct.best_match` tries only the templates that match well at zero lag, so it gives a
    lower bound. Where that is below `enough`, the other lags are searched too.
    """
    batches = np.array_split(binaries, len(binaries) // 4096 + 1)
    signals = np.vstack([inner_product.embed(batch) for batch in batches])
    factors, winners = inner_product.best_match(signals, templates)
    poor = np.flatnonzero(factors < enough)
    for shift in inner_product.shifts(_OFFSETS):
        again, others = inner_product.best_match(signals[poor] * shift, templates)
        better = again > factors[poor]
        factors[poor[better]], winners[poor[better]] = again[better], others[better]
    return factors, winners


def _in_part(part: Part, binaries: np.ndarray, enough: float) -> np.ndarray:
    """Return fitting factors in one part of a bank, or zero for binaries far outside it."""
    ours, theirs = chirp_mass(*part.binaries[:, :2].T), chirp_mass(*binaries[:, :2].T)
    is_near = (theirs > ours.min() / _NEAR) & (theirs < ours.max() * _NEAR)
    factors = np.zeros(len(binaries))
    if not is_near.any():
        return factors
    if isinstance(part.phase, Expansion):
        factors[is_near] = _long_fitting_factors(part, part.phase, binaries[is_near])
    else:
        templates = part.inner_product.vectors(part.amplitude[:], part.phase)
        factors[is_near], _ = fitting_factors(
            part.inner_product, binaries[is_near], templates, enough
        )
    return factors


def _long_fitting_factors(part: Part, phase: Expansion, binaries: np.ndarray) -> np.ndarray:
    """Return the best match of each binary's whole waveform with the templates nearest in phase."""
    inner_product, nodes = part.inner_product, part.inner_product.frequencies
    signal_amplitude, signal_phase, _ = inner_product.waveforms(binaries)
    power = typical_power(
        signal_amplitude / inner_product.sigma(signal_amplitude)[:, None], inner_product
    )
    signal_phase, _ = without_trend(signal_phase, nodes, power)
    basis, _ = without_trend(phase.basis.astype(float), nodes, power)
    axes = np.linalg.qr((basis * np.sqrt(power)).T)[0] * np.sqrt(power)[:, None]
    tree = KDTree(phase.coordinates @ (basis @ axes))
    ranks = range(1, min(_SHORTLIST, len(part)) + 1)

    signals = inner_product.vectors(signal_amplitude, signal_phase)
    factors, shifts = np.zeros(len(binaries)), inner_product.shifts(_LAGS)
    for nearest in tree.query(signal_phase @ axes, ranks)[1].T:
        templates = inner_product.vectors(
            part.amplitude[nearest], phase.coordinates[nearest] @ basis
        )
        factors = np.maximum(factors, np.abs(signals * templates.conj() @ shifts.T).max(axis=1))
    return factors


def _by_mass(pool: np.ndarray, bank: Bank) -> list[tuple[str, np.ndarray]]:
    name, mass, edges = "chirp", chirp_mass(pool[:, 0], pool[:, 1]), [0, *CHIRP_MASS_EDGES, np.inf]
    if limits := bank.settings.total_mass:
        name, mass, edges = "total", pool[:, 0] + pool[:, 1], np.geomspace(*limits, 5).tolist()
    bins = np.digitize(mass, edges[1:-1])
    words = [f"{edge:.3g}" if edge < 10 else f"{edge:.0f}" for edge in edges]
    return [(f"{name} mass {words[i]} to {words[i + 1]}", pool[bins == i]) for i in np.unique(bins)]
