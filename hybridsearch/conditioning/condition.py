"""The conditioning steps in order."""

from dataclasses import dataclass

import numpy as np

from hybridsearch.backend.base import Array, Backend
from hybridsearch.conditioning.drift import Drift, correct_drift
from hybridsearch.conditioning.ramps import fade_ends
from hybridsearch.conditioning.recolouring import is_white, recolour
from hybridsearch.conditioning.resample import RATE
from hybridsearch.conditioning.spectrum import estimate_psd
from hybridsearch.conditioning.transients import Judge, remove_glitches
from hybridsearch.conditioning.whitening import Whitener
from hybridsearch.strain.spans import runs

EDGE = 2.5  # s at each end of the data that filters corrupt, and that are not searched


@dataclass(frozen=True, eq=False)
class Conditioned:
    """One detector's strain, ready to be filtered."""

    white: np.ndarray  # float32 at RATE
    on_device: Array  # the same
    whitener: Whitener
    asd: float  # the typical ASD, in strain per root Hz
    drift: Drift
    holes: np.ndarray  # (n, 2), the samples removed with glitches
    mergers: np.ndarray  # mask of the samples that hold loud mergers
    was_white: bool  # whether the input had been whitened already


def condition(
    backend: Backend, strain: Array, unit: float, f_lower: float, judge: Judge
) -> Conditioned:
    """Whiten what `resample` returned, remove its loud glitches and flatten its drift."""
    psd = estimate_psd(backend, strain[RATE:-RATE], f_lower)
    if was_white := is_white(psd):
        coloured, unit = recolour(backend.to_host(strain), psd)
        strain = backend.to_device(coloured)
        psd = estimate_psd(backend, strain[RATE:-RATE], f_lower)
    whitener = Whitener.from_psd(psd, f_lower)
    white = backend.to_host(whitener.whiten(backend, strain))
    fade_ends(white, 3 * RATE // 2, 2 * RATE)
    holes, mergers = remove_glitches(white, whitener, judge)
    usable = ~(holes | mergers)
    usable[: 2 * RATE] = usable[-2 * RATE :] = False
    flat, drift = correct_drift(backend, backend.to_device(white), usable, whitener.live, f_lower)
    white, asd = backend.to_host(flat), whitener.asd * unit
    return Conditioned(white, flat, whitener, asd, drift, runs(holes), mergers, was_white)
