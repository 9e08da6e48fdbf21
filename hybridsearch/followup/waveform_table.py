"""Waveforms of any masses and spin, interpolated in one small table.

A waveform depends on the scale of its masses only through h(f) = Mc² H(Mc f). So a table of H over
mass ratio, spin and ln(Mc f) serves every chirp mass Mc. The two spins are equal, as the data
measure little but their weighted mean. A light binary's phase runs to 20,000 rad, which no table
could interpolate, so the table holds only what is left after `inspiral_phase`.

A *source* is a row of ln chirp mass, ln mass ratio (lighter over heavier) and effective spin.
"""

import functools

import numba
import numpy as np

from hybridsearch.filtering.filters import UNIT_ASD
from hybridsearch.physics.waveforms import SOLAR_MASS_TIME, amplitude_and_phase

LOG_RATIOS = np.linspace(np.log(1 / 20), 0, 24)
SPINS = np.linspace(-0.99, 0.99, 23)
LEAST_MASS_FREQUENCY = 16.0  # Mc f, in solar masses times Hz; a chirp mass of 0.73 at 22 Hz
_MOST_MASS_FREQUENCY = 30_000.0  # every waveform has ended here
_LOG_STEP = 0.025  # between the table's frequencies, as between a bank's nodes
_POWERS = np.array([-5, -3, -2, -1]) / 3  # of frequency, in the terms of `inspiral_phase`


def component_masses(mchirp: np.ndarray | float, ratio: np.ndarray) -> np.ndarray:
    """Return the heavier and the lighter mass, shape (2, n)."""
    mass1 = mchirp * (1 + ratio) ** 0.2 / ratio**0.6
    return np.array([mass1, ratio * mass1])


def nodes_between(low: float, high: float, stride: int) -> np.ndarray:
    """Return frequencies at which `waveforms` can be given, from `low` to `high` Hz or beyond.

    They lie `stride` of the table's steps apart.
    """
    step = stride * _LOG_STEP
    return low * np.exp(np.arange(0, np.log(high / low) + step, step))


def waveforms(sources: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return face-on amplitudes at 1 Mpc, over `UNIT_ASD`, and phases; shape (sources, nodes)."""
    log_mchirp, log_ratio, spin = sources.T
    places = [
        (log_ratio - LOG_RATIOS[0]) / (LOG_RATIOS[1] - LOG_RATIOS[0]),
        (spin - SPINS[0]) / (SPINS[1] - SPINS[0]),
        (log_mchirp + np.log(nodes[0] / LEAST_MASS_FREQUENCY)) / _LOG_STEP,
    ]
    stride = round(np.log(nodes[1] / nodes[0]) / _LOG_STEP)
    amplitude, remainder = _interpolate(_table(), np.array(places), len(nodes), stride)
    amplitude *= np.exp(2 * log_mchirp, dtype=np.float32)[:, None]
    phase = inspiral_phase(sources, nodes)
    phase += remainder
    return amplitude, phase


def inspiral_phase(sources: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Return the phase to second post-Newtonian order; shape (sources, frequencies).

    It is -3 / (128 eta v^5) (1 + a2 v² + a3 v³ + a4 v⁴), for the orbital speed v = (pi M f)^(1/3)
    and the symmetric mass ratio eta (Poisson and Will, arXiv:gr-qc/9502040).
    """
    log_mchirp, log_ratio, spin = sources.T
    ratio = np.exp(log_ratio)
    eta = ratio / (1 + ratio) ** 2
    a2 = 3715 / 756 + 55 / 9 * eta
    a3 = (113 - 76 * eta) / 3 * spin - 16 * np.pi
    a4 = 15293365 / 508032 + (27145 / 504 + 3085 / 72 * eta) * eta - (405 / 8 - 2.5 * eta) * spin**2
    speed = np.cbrt(np.pi * SOLAR_MASS_TIME * np.exp(log_mchirp) / eta**0.6)  # at 1 Hz
    terms = -3 / 128 / eta / speed * np.array([speed**-4, a2 / speed**2, a3 / speed, a4])
    return terms.T @ frequencies ** _POWERS[:, None]


@functools.cache
def _table() -> np.ndarray:
    """Return the amplitude and the phase that is left, shape (2, ratios, spins, frequencies).

    The binaries have a chirp mass of one solar mass. This takes 0.1 s.
    """
    log_span = np.log(_MOST_MASS_FREQUENCY / LEAST_MASS_FREQUENCY)
    frequencies = LEAST_MASS_FREQUENCY * np.exp(np.arange(0, log_span, _LOG_STEP))
    ratio, spin = (axis.ravel() for axis in np.meshgrid(np.exp(LOG_RATIOS), SPINS, indexing="ij"))
    binaries = np.column_stack([*component_masses(1.0, ratio), spin, spin])
    amplitude, phase = amplitude_and_phase(binaries, frequencies)
    phase -= inspiral_phase(
        np.column_stack([np.zeros_like(spin), np.log(ratio), spin]), frequencies
    )
    table = np.array([amplitude / UNIT_ASD, phase], np.float32)
    return table.reshape(2, len(LOG_RATIOS), len(SPINS), -1)


@numba.njit(cache=True, fastmath=True)
def _interpolate(table: np.ndarray, places: np.ndarray, count: int, stride: int) -> np.ndarray:
    """Return `count` nodes from each of the fractional indices `places`, which have shape (3, n).

    The interpolation is linear along each axis. Beyond the last frequency, its values are held.
    """
    _, ratios, spins, length = table.shape
    out, row = np.empty((2, places.shape[1], count), np.float32), np.empty(length, np.float32)
    for n in range(places.shape[1]):
        ratio, spin, frequency = places[0, n], places[1, n], places[2, n]
        i, j = min(max(int(ratio), 0), ratios - 2), min(max(int(spin), 0), spins - 2)
        k = max(int(frequency), 0)
        u, v, w = np.float32(ratio - i), np.float32(spin - j), np.float32(frequency - k)
        for part in range(2):
            a, b = table[part, i, j], table[part, i, j + 1]
            c, d = table[part, i + 1, j], table[part, i + 1, j + 1]
            for m in range(min(k + stride * count + 1, length)):
                near, far = a[m] + v * (b[m] - a[m]), c[m] + v * (d[m] - c[m])
                row[m] = near + u * (far - near)
            for node in range(count):
                below = min(k + stride * node, length - 2)
                out[part, n, node] = row[below] + w * (row[below + 1] - row[below])
    return out
