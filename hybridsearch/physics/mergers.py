"""One merger's parameters, and its polarizations from LAL."""

from collections.abc import Callable
from dataclasses import dataclass

import lal
import lalsimulation
import numpy as np

from hybridsearch.errors import InputError

TAPERS = {
    "none": lalsimulation.SIM_INSPIRAL_TAPER_NONE,
    "start": lalsimulation.SIM_INSPIRAL_TAPER_START,
    "end": lalsimulation.SIM_INSPIRAL_TAPER_END,
    "startend": lalsimulation.SIM_INSPIRAL_TAPER_STARTEND,
}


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
    lambda1: float = 0.0  # tidal deformability
    lambda2: float = 0.0
    long_asc_nodes: float = 0.0
    eccentricity: float = 0.0
    mean_per_ano: float = 0.0
    mode_array: str = ""  # such as "22 33"; empty for all that the model has
    taper: str = "none"

    @property
    def modes(self) -> list[tuple[int, int]]:
        """The pairs (l, m) in `mode_array`."""
        return [(int(mode[0]), int(mode[1:])) for mode in self.mode_array.split()]

    def time_domain(self, rate: int) -> tuple[float, np.ndarray]:
        """Return the first sample's time after `tc`, and tapered h+ and hx, shape (2, samples)."""
        pair = self._generate(
            lalsimulation.SimInspiralChooseTDWaveform,
            *self._bodies(),
            *(self.distance * 1e6 * lal.PC_SI, self.inclination, self.coa_phase),
            *(self.long_asc_nodes, self.eccentricity, self.mean_per_ano),
            *(1 / rate, self.f_lower, self.f_ref, *self._model()),
        )
        for series in pair:
            lalsimulation.SimInspiralREAL8WaveTaper(series.data, TAPERS[self.taper])
        return float(pair[0].epoch), np.array([series.data.data for series in pair])

    def frequency_domain(self, frequencies: np.ndarray) -> np.ndarray:
        """Return h+ and hx (1/Hz), merging at zero, at ascending frequencies; shape (2, n)."""
        grid = lal.CreateREAL8Vector(len(frequencies))
        grid.data = frequencies
        pair = self._generate(
            lalsimulation.SimInspiralChooseFDWaveformSequence,
            *(self.coa_phase, *self._bodies(), self.f_ref),
            *(self.distance * 1e6 * lal.PC_SI, self.inclination, *self._model(), grid),
        )
        return np.array([series.data.data for series in pair])

    def _generate(self, generator: Callable, *arguments: object) -> tuple:
        try:
            pair = generator(*arguments)
            if all(np.isfinite(series.data.data).all() for series in pair):
                return pair
        except RuntimeError:
            pass
        raise InputError(
            f"{self.approximant} cannot make the injection at {self.tc:.3f} (masses "
            f"{self.mass1:.4g} and {self.mass2:.4g}); change its parameters or the approximant"
        )

    def _bodies(self) -> tuple[float, ...]:
        spins = (self.spin1x, self.spin1y, self.spin1z, self.spin2x, self.spin2y, self.spin2z)
        return self.mass1 * lal.MSUN_SI, self.mass2 * lal.MSUN_SI, *spins

    def _model(self) -> tuple[lal.Dict, int]:
        options = lal.CreateDict()
        lalsimulation.SimInspiralWaveformParamsInsertTidalLambda1(options, self.lambda1)
        lalsimulation.SimInspiralWaveformParamsInsertTidalLambda2(options, self.lambda2)
        if self.modes:
            modes = lalsimulation.SimInspiralCreateModeArray()
            for mode in self.modes:
                lalsimulation.SimInspiralModeArrayActivateMode(modes, *mode)
            lalsimulation.SimInspiralWaveformParamsInsertModeArray(options, modes)
        return options, lalsimulation.GetApproximantFromString(self.approximant)
