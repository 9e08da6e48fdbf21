"""What the whole search finds with a bank, in the Gaussian noise that the bank was placed for.

A fitting factor says only that a template exists. The coarse pass must also lead the search to it.
"""

from pathlib import Path

import numpy as np

from hybridsearch.bank.imported import open_bank
from hybridsearch.bank.matches import InnerProduct
from hybridsearch.evaluation.importance import at_network_snr
from hybridsearch.evaluation.matching import EventList, loudest_stat
from hybridsearch.physics.noise_curves import TYPICAL_O3, NoiseCurve, noise_curve
from hybridsearch.physics.waveforms import APPROXIMANT, PARAMETERS
from hybridsearch.pipeline.search import SearchPlan
from hybridsearch.pipeline.selection import Selection
from hybridsearch.simulation.injections import InjectedSeries, Injections
from hybridsearch.simulation.noise import F_LOWER, GaussianNoise
from hybridsearch.stages.choice import bank_stages

SNR = 12.0  # in the network; a search that loses nothing finds all but about one in a thousand
_LEAST_SNR = SNR - 3  # of the event; noise moves an SNR by about one
_DETECTORS = ("H1", "L1")
_START = 1_240_000_000  # GPS
_GAP = 16.0  # s of noise between signals, which then hardly raise its estimate


def recovered(
    bank: str | Path, binaries: np.ndarray, seed: int = 0, workers: int | None = None
) -> np.ndarray:
    """Return whether a search with the bank finds each binary at a network SNR of 12.

    The event's SNR decides, not its `stat`, so that what is lost is lost by the bank. Heavy mergers
    resemble glitches, and rank lower with any bank.

    Parameters
    ----------
    bank
        A bank file, or the name of a shipped bank.
    binaries
        Shape (n, 4): mass1, mass2, spin1z and spin2z. They are placed and turned at random.
    """
    opened, rng, count = open_bank(bank), np.random.default_rng([seed, 2]), len(binaries)
    curve, f_lower = _noise_of(opened.parts[0].inner_product), max(opened.settings.f_lower, F_LOWER)
    spacing = _GAP + min(opened.duration.max(), _GAP)  # long signals are faint enough to overlap
    # Shuffled, so that the signals of one mass do not crowd into one estimate of the spectrum.
    tc = _START + spacing * (1 + rng.permutation(count))
    ra, polarization, coa_phase = rng.uniform(0, 2 * np.pi, (3, count))
    sin_dec, cos_inclination = rng.uniform(-1, 1, (2, count))
    signals = Injections(
        dict(zip(PARAMETERS, binaries.T, strict=True))
        | {"tc": tc, "ra": ra, "dec": np.arcsin(sin_dec), "polarization": polarization}
        | {"inclination": np.arccos(cos_inclination), "coa_phase": coa_phase},
        {"approximant": APPROXIMANT, "f_lower": f_lower, "f_ref": f_lower, "distance": 1.0},
    )
    signals = at_network_snr(signals, dict.fromkeys(_DETECTORS, curve), SNR, f_lower)

    end = _START + np.ceil(spacing * (count + 1))
    noise = [GaussianNoise.between(name, _START, end, curve, seed) for name in _DETECTORS]
    strain = [InjectedSeries.of(series, signals) for series in noise]
    plan = SearchPlan.of(Selection.of(strain), bank_stages(bank, None), slides=0)
    events = plan.run(workers, "cpu").events
    snr = np.hypot(*(events[f"snr_{name}"] for name in _DETECTORS))
    return loudest_stat(EventList(events["time"], snr, events["var"]), tc) > _LEAST_SNR


def _noise_of(inner_product: InnerProduct) -> NoiseCurve:
    """Return the PSD behind an inner product, continued below its band in the shape of O3's."""
    typical = noise_curve(TYPICAL_O3)
    typical_weights = InnerProduct.at(inner_product.frequencies, typical).weights
    known = inner_product.weights > 0
    ratio = typical_weights[known] / inner_product.weights[known]
    psd = typical.psd * np.interp(typical.frequencies, inner_product.frequencies[known], ratio)
    return NoiseCurve("the bank's", typical.frequencies, psd)
