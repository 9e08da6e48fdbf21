"""The strain that a merger leaves in each detector, from any of LAL's models."""

from dataclasses import dataclass

import lal
import lalsimulation
import numpy as np
from scipy import fft

from hybridsearch.physics.detectors import DETECTORS

TAPERS = {
    "none": lalsimulation.SIM_INSPIRAL_TAPER_NONE,
    "start": lalsimulation.SIM_INSPIRAL_TAPER_START,
    "end": lalsimulation.SIM_INSPIRAL_TAPER_END,
    "startend": lalsimulation.SIM_INSPIRAL_TAPER_STARTEND,
}
_PADDING = 0.05  # s on each side, for the delay to a detector


@dataclass(frozen=True)
class Merger:
    """One injection, with PyCBC's names, units and defaults."""

    tc: float
    mass1: float
    mass2: float
    distance: float
    ra: float
    dec: float
    polarization: float
    approximant: str
    f_lower: float
    f_ref: float = 0.0
    inclination: float = 0.0
    coa_phase: float = 0.0
    spin1x: float = 0.0
    spin1y: float = 0.0
    spin1z: float = 0.0
    spin2x: float = 0.0
    spin2y: float = 0.0
    spin2z: float = 0.0
    long_asc_nodes: float = 0.0
    eccentricity: float = 0.0
    mean_per_ano: float = 0.0
    mode_array: str = ""  # such as "22 33"; empty for all that the model has
    taper: str = "none"


def extent(
    mass1: np.ndarray, mass2: np.ndarray, f_lower: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Generous bounds on the seconds that a signal lasts before and after its `tc`."""
    total = (mass1 + mass2) * lal.MTSUN_SI
    start = np.minimum(f_lower, 1 / (27 * np.pi * total))  # LAL starts 9 M apart or more
    chirp = 5 / 256 * total * (mass1 + mass2) ** 2 / (mass1 * mass2)
    return 2 * chirp * (np.pi * total * start) ** (-8 / 3) + 6 / start + 1, 1000 * total + 0.5


def detector_strain(merger: Merger, rate: int, epoch: float) -> tuple[int, dict[str, np.ndarray]]:
    """The signal in each detector, sampled on the grid `epoch + n / rate`, and its first n."""
    start, polarizations = _polarizations(merger, rate)
    padding = round(_PADDING * rate)
    size = fft.next_fast_len(polarizations.shape[1] + 2 * padding, real=True)
    plus, cross = fft.rfft(polarizations, size)
    offset = (merger.tc - epoch + start) * rate
    first = round(offset) - padding
    strain = {}
    for name, (f_plus, f_cross, delay) in _responses(merger).items():
        shift = np.exp(-2j * np.pi * fft.rfftfreq(size) * (offset - first + delay * rate))
        strain[name] = fft.irfft((f_plus * plus + f_cross * cross) * shift, size).astype(np.float32)
    return first, strain


def detector_spectra(merger: Merger, frequencies: np.ndarray) -> dict[str, np.ndarray]:
    """The signal's spectrum (1/Hz) in each detector, with time counted from its arrival there."""
    plus, cross = _spectra(merger, frequencies)
    return {name: a * plus + b * cross for name, (a, b, _) in _responses(merger).items()}


def _responses(merger: Merger) -> dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]]:
    longitude = merger.ra - lal.GreenwichMeanSiderealTime(merger.tc)
    angles = np.array([merger.dec, longitude, merger.polarization])
    return {name: detector.response(*angles) for name, detector in DETECTORS.items()}


def _polarizations(merger: Merger, rate: int) -> tuple[float, np.ndarray]:
    """The first sample's time after `tc`, and h+ and hx, shape (2, samples)."""
    m = merger
    pair = lalsimulation.SimInspiralChooseTDWaveform(
        *_bodies(m),
        m.distance * 1e6 * lal.PC_SI,
        *(m.inclination, m.coa_phase, m.long_asc_nodes, m.eccentricity, m.mean_per_ano),
        *(1 / rate, m.f_lower, m.f_ref),
        *_model(m),
    )
    for series in pair:
        lalsimulation.SimInspiralREAL8WaveTaper(series.data, TAPERS[m.taper])
    return float(pair[0].epoch), np.array([series.data.data for series in pair])


def _spectra(m: Merger, frequencies: np.ndarray) -> np.ndarray:
    grid = lal.CreateREAL8Vector(len(frequencies))
    grid.data = frequencies
    pair = lalsimulation.SimInspiralChooseFDWaveformSequence(
        m.coa_phase,
        *_bodies(m),
        m.f_ref,
        m.distance * 1e6 * lal.PC_SI,
        m.inclination,
        *_model(m),
        grid,
    )
    return np.array([series.data.data for series in pair])


def _bodies(m: Merger) -> tuple[float, ...]:
    spins = (m.spin1x, m.spin1y, m.spin1z, m.spin2x, m.spin2y, m.spin2z)
    return m.mass1 * lal.MSUN_SI, m.mass2 * lal.MSUN_SI, *spins


def _model(merger: Merger) -> tuple[lal.Dict, int]:
    options = lal.CreateDict()
    if merger.mode_array:
        modes = lalsimulation.SimInspiralCreateModeArray()
        for mode in merger.mode_array.split():
            lalsimulation.SimInspiralModeArrayActivateMode(modes, int(mode[0]), int(mode[1:]))
        lalsimulation.SimInspiralWaveformParamsInsertModeArray(options, modes)
    return options, lalsimulation.GetApproximantFromString(merger.approximant)
