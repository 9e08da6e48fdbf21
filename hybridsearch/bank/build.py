"""From settings, or from other people's templates, to a finished bank."""

from dataclasses import replace

import numpy as np
from tqdm import tqdm

from hybridsearch.bank.bank import Bank
from hybridsearch.bank.hierarchy import build_hierarchy
from hybridsearch.bank.long_hierarchy import build_long_hierarchy
from hybridsearch.bank.long_placement import place_long
from hybridsearch.bank.long_waveforms import LongBasis, LongWaveforms
from hybridsearch.bank.matches import InnerProduct, binary_floor, rounded
from hybridsearch.bank.part import Part
from hybridsearch.bank.placement import place
from hybridsearch.bank.prior import bank_prior
from hybridsearch.bank.regions import regions
from hybridsearch.bank.settings import LONG_PARTS, SHORT, BankSettings, part_number
from hybridsearch.errors import InputError
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.physics.waveforms import chirp_mass

# To which short waveforms are rounded, so that files compress: in rad, and of the amplitude.
_PHASE_STEP, _AMPLITUDE_STEP = 2.0**-8, 2.0**-10


def build_bank(settings: BankSettings) -> Bank:
    """Place, weigh and organise the templates, part by part and lightest first in each."""
    settings.check()
    curve, rng = noise_curve(settings.psd), np.random.default_rng(settings.seed)
    inner_product = InnerProduct.from_curve(curve, settings.f_lower)
    placed, long = [], []
    if own_regions := regions(settings, SHORT):
        binaries = place(own_regions, inner_product, settings.min_match, rng)
        placed.append(binaries[_lightest_first(binaries)])
    for number in LONG_PARTS:
        if own_regions := regions(settings, number):
            in_band = InnerProduct.within(curve, settings.long_band)
            own_rng = np.random.default_rng([settings.seed, 3, number])
            basis, waveforms = place_long(own_regions, in_band, settings.min_match, own_rng)
            waveforms = waveforms[_lightest_first(waveforms.binaries)]
            long.append((basis, waveforms, sum(map(len, placed)) + np.arange(len(waveforms))))
            placed.append(waveforms.binaries)
    if not placed:
        raise InputError("next to no binaries lie within these limits; widen them")
    settings = replace(settings, psd=curve.name)
    return _finished(settings, inner_product, np.vstack(placed), long, rng)


def complete_bank(settings: BankSettings, binaries: np.ndarray) -> Bank:
    """Return the bank of templates that were placed elsewhere, in their own order."""
    curve, rng = noise_curve(settings.psd), np.random.default_rng(settings.seed)
    numbers, long = part_number(binaries[:, 0], binaries[:, 1]), []
    for number in LONG_PARTS:
        if len(rows := np.flatnonzero(numbers == number)):
            basis = LongBasis.of(binaries[rows], InnerProduct.within(curve, settings.long_band))
            made = list(map(basis.expand, _batches(binaries[rows])))
            long.append((basis, LongWaveforms.concatenate(made), rows))
    inner_product = InnerProduct.from_curve(curve, settings.f_lower)
    return _finished(settings, inner_product, binaries, long, rng)


def _finished(
    settings: BankSettings,
    inner_product: InnerProduct,
    binaries: np.ndarray,
    long: list[tuple[LongBasis, LongWaveforms, np.ndarray]],
    rng: np.random.Generator,
) -> Bank:
    """Return the bank of these binaries. Those that are not in the rows of `long` are short."""
    prior = bank_prior(binaries, settings, inner_product, rng)
    parts = [_long_part(settings, *each, prior) for each in long]
    is_short = np.ones(len(binaries), bool)
    for part in parts:
        is_short[part.rows] = False
    if len(rows := np.flatnonzero(is_short)):
        parts.insert(0, _short_part(settings, inner_product, binaries, rows, prior))
    return Bank(settings, tuple(parts))


def _short_part(
    settings: BankSettings,
    inner_product: InnerProduct,
    binaries: np.ndarray,
    rows: np.ndarray,
    prior: np.ndarray,
) -> Part:
    """Make the waveforms and the coarse templates for some `rows` of a bank."""
    made = map(inner_product.waveforms, _batches(binaries[rows]))
    amplitude, phase, merger_time = map(np.concatenate, zip(*made, strict=True))
    rng = np.random.default_rng(settings.seed)
    return Part(
        settings.band,
        inner_product,
        rows,
        binaries[rows],
        prior[rows],
        rounded(amplitude, _AMPLITUDE_STEP * binary_floor(amplitude)),
        rounded(phase, _PHASE_STEP),
        merger_time,
        build_hierarchy(amplitude, phase, prior[rows] / prior[rows].sum(), inner_product, rng),
    )


def _long_part(
    settings: BankSettings,
    basis: LongBasis,
    waveforms: LongWaveforms,
    rows: np.ndarray,
    prior: np.ndarray,
) -> Part:
    """Make the coarse templates for some `rows` of a bank, which have these waveforms."""
    amplitude, phase, merger_time = basis.curves(waveforms)
    return Part(
        settings.long_band,
        basis.inner_product,
        rows,
        waveforms.binaries,
        prior[rows],
        amplitude,
        phase,
        merger_time,
        build_long_hierarchy(amplitude, phase, basis.inner_product),
    )


def _batches(binaries: np.ndarray) -> tqdm:
    batches = np.array_split(binaries, len(binaries) // 1024 + 1)
    return tqdm(batches, "Making waveforms", leave=False, delay=2)


def _lightest_first(binaries: np.ndarray) -> np.ndarray:
    return np.argsort(chirp_mass(binaries[:, 0], binaries[:, 1]))
