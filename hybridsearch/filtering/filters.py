"""A bank recast as short filters.

Templates that last about as long form a group. The group's common chirp is taken out of the data
once; what remains of each template, its ratio to that chirp, then lasts under a second. So any
template's SNR at any time costs one short FFT. Nothing here depends on the noise.
"""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline

from hybridsearch.backend.base import Backend
from hybridsearch.bank.bank import Bank
from hybridsearch.bank.hierarchy import COARSE_BANDWIDTH
from hybridsearch.conditioning.resample import RATE
from hybridsearch.physics.glitch_shapes import glitch_amplitude

COMPLEX_RATE = RATE // 2  # Hz, of the series that hold positive frequencies only
SHORT, LONG = 1, 4  # s of series behind an SNR; behind a chi-squared or a block of the coarse pass
UNIT_ASD = 1e-23  # per root Hz; keeps amplitudes within float32
_GROUP_WIDTH = 0.55  # s, in the time from 15% above the start frequency
_GLITCH_F0, _GLITCH_GBW = np.meshgrid([11, 20, 40, 80, 160, 320], [0.3, 0.8, 2, 5])


class Filters:
    """The bank's templates, followed by glitch shapes, as rows: one waveform within one group.

    Attributes
    ----------
    amplitude, power
        (waveforms, nodes). Each has SNR `UNIT_ASD` in the noise that the bank was placed for.
    waveform, group
        (rows,): what each row is.
    neighbour_rows
        (coarse, neighbours): the rows of `Bank.neighbours`.
    glitch_rows
        The rows of the glitch shapes, which share a group.
    chirps
        (groups, block): on the device, the filter that takes each group's chirp out.
    """

    def __init__(self, bank: Bank, backend: Backend) -> None:
        self.bank, self.backend, self.nodes = bank, backend, bank.metric.frequencies
        shapes = glitch_amplitude(self.nodes, _GLITCH_F0.reshape(-1, 1), _GLITCH_GBW.reshape(-1, 1))
        amplitude = np.vstack([bank.amplitude, shapes])
        self.amplitude = (amplitude / bank.metric.sigma(amplitude)[:, None] / UNIT_ASD).astype("f4")
        self.power, self.delay = self.amplitude**2, bank.delay
        self._phase = np.vstack([bank.phase, np.zeros(shapes.shape, np.float32)])

        # The glitch shapes are grouped like one more coarse template, of no duration.
        leaders = np.r_[bank.neighbours[:, 0], len(bank)]
        lead_time = np.r_[
            -self.delay[leaders[:-1], np.argmax(self.nodes > 1.15 * self.nodes[0])], 0
        ]
        _, groups = np.unique(np.maximum(lead_time, 0) // _GROUP_WIDTH, return_inverse=True)
        members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
        extremes = [leaders[m[np.argsort(lead_time[m])[[0, -1]]]] for m in members]
        self._common_phase = self._phase[np.array(extremes)].mean(axis=1)

        count = len(amplitude)
        wanted = (
            groups[:-1, None] * count + bank.neighbours,
            groups[-1] * count + np.arange(len(bank), count),
        )
        keys = np.union1d(*wanted)
        self.group, self.waveform = np.divmod(keys, count)
        self.neighbour_rows, self.glitch_rows = (np.searchsorted(keys, key) for key in wanted)

        self.lead = int(np.ceil(bank.duration.max())) + 1  # s of data needed before a merger
        self.block = max(16, 2 ** int(np.ceil(np.log2(2 * self.lead))))  # s
        self.chirps = backend.xp.asarray(self._chirps())
        batches = np.array_split(np.arange(len(keys)), len(keys) // 64 + 1)
        self.short = backend.xp.asarray(np.vstack([self.ratios(b, SHORT) for b in batches]))
        first = int(self.nodes[0] * LONG)
        self.coarse_bins = slice(first, first + COARSE_BANDWIDTH * LONG)
        self.cells = [np.flatnonzero(groups[:-1] == group) for group in range(len(members))]
        ratios = self.ratios(self.neighbour_rows[:, 0], LONG)[:, self.coarse_bins]
        self.coarse = [backend.xp.asarray(ratios[cells]) for cells in self.cells]

    def tilt(self, frequencies: np.ndarray) -> np.ndarray:
        """The amplitude of every common chirp: an inspiral's, from the start frequency."""
        return (frequencies >= self.nodes[0]) * (np.maximum(frequencies, 1) / 100) ** (-7 / 6)

    def interpolator(self, frequencies: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A function that takes float32 rows from the nodes to `frequencies`, linearly."""
        place = np.interp(frequencies, self.nodes, np.arange(len(self.nodes)))
        below = np.minimum(place.astype(int), len(self.nodes) - 2)
        share = (place - below).astype(np.float32)
        return lambda rows: rows.take(below, axis=1) + np.diff(rows).take(below, axis=1) * share

    def ratios(self, rows: np.ndarray, seconds: int) -> np.ndarray:
        """Conjugate spectra of rows over their chirps, for a transform of `seconds` and back."""
        size, waveforms = seconds * COMPLEX_RATE, self.waveform[rows]
        between_nodes = self.interpolator(np.arange(size) / seconds)
        size_ratio = between_nodes(
            self.amplitude[waveforms] / (size * self.tilt(self.nodes)).astype("f4")
        )
        angle = between_nodes(self._common_phase[self.group[rows]] - self._phase[waveforms])
        ratios = np.empty(angle.shape, np.complex64)
        ratios.real, ratios.imag = size_ratio * np.cos(angle), size_ratio * np.sin(angle)
        return ratios

    def _chirps(self) -> np.ndarray:
        frequencies = np.arange(self.block * COMPLEX_RATE) / self.block
        spline = CubicSpline(np.log(self.nodes), self._common_phase, axis=1)
        phase = spline(np.log(np.maximum(frequencies, self.nodes[0])))
        chirps = self.tilt(frequencies) * np.exp(-1j * phase) / len(frequencies)
        return chirps.astype(np.complex64, order="C")
