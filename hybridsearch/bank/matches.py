"""Matches between waveforms, as products of unit vectors on a sparse frequency grid.

Each waveform is first shifted in time so that its phase has no weighted trend with frequency.
Similar waveforms then match best at nearly zero lag, and their phase difference varies slowly
enough to be integrated on the grid.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hybridsearch.bank.expansion import Curves, weighted_squares
from hybridsearch.errors import InputError
from hybridsearch.physics.band import Band
from hybridsearch.physics.noise_curves import NoiseCurve
from hybridsearch.physics.waveforms import amplitude_and_phase

_NODES = 160  # 2.5% apart from 20 Hz: resolves the sharpest ringdown
_F_UPPER = 1024.0  # Hz
_LONG_NODES = 128  # as far apart, for long templates, which end where the search's band does
TREND_BAND = 300.0  # Hz; above it a little power, far out of phase, would dominate the trend
_LAGS = np.arange(-16, 17) / 4096  # s
_SHORTLIST = 8  # templates, best at zero lag, whose lag is then searched


def node_weights(nodes: np.ndarray, frequencies: np.ndarray, inverse_psd: np.ndarray) -> np.ndarray:
    """Return w such that sum(w y(nodes)) is 4 int y / S df, for y linear between the nodes."""
    place = np.interp(frequencies, nodes, np.arange(len(nodes)))
    below = np.minimum(place.astype(int), len(nodes) - 2)
    inside = (frequencies >= nodes[0]) & (frequencies <= nodes[-1])
    mass = 4 * (frequencies[1] - frequencies[0]) * inverse_psd * inside
    upper = mass * (place - below)
    return np.bincount(below, mass - upper, len(nodes)) + np.bincount(below + 1, upper, len(nodes))


def time_at_nodes(phase: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Return when each waveform passes each node, -(d phase / df) / 2 pi; in s, (n, nodes)."""
    return -np.gradient(phase, nodes, axis=1) / (2 * np.pi)


def rounded(values: np.ndarray, step: np.ndarray | float) -> np.ndarray:
    """Return float32 multiples of a power of two. Their low bits are zero, so they compress."""
    return (np.rint(values / step) * step).astype(np.float32)


def binary_floor(values: np.ndarray) -> np.ndarray:
    """Return the power of two below each value, for a step of `rounded` that follows its size."""
    return np.ldexp(0.5, np.frexp(values)[1])


@dataclass(frozen=True, eq=False)
class InnerProduct:
    """The noise-weighted inner product, as a sum over a few frequencies that are called nodes."""

    frequencies: np.ndarray  # Hz
    weights: np.ndarray  # 4 df / S

    @classmethod
    def from_curve(cls, curve: NoiseCurve, f_lower: float) -> Self:
        """Return the inner product in a noise curve, from `f_lower` (Hz)."""
        return cls.at(np.geomspace(f_lower, _F_UPPER, _NODES), curve)

    @classmethod
    def within(cls, curve: NoiseCurve, band: Band) -> Self:
        """Return the inner product over the band of long templates."""
        return cls.at(np.geomspace(band.f_lower, band.f_upper, _LONG_NODES), curve)

    @classmethod
    def at(cls, nodes: np.ndarray, curve: NoiseCurve) -> Self:
        """Return the inner product in a noise curve, at these frequencies (Hz)."""
        f_lower, fine = nodes[0], np.arange(0, _F_UPPER, 1 / 16)
        if not np.isfinite(curve(np.array([f_lower + 1, 400]))).all():
            raise InputError(
                f"{curve.name} covers {curve.frequencies[0]:g} to {curve.frequencies[-1]:g} Hz; "
                f"give a PSD from {f_lower:g} Hz (--f-lower) to 400 Hz or more"
            )
        return cls(nodes, node_weights(nodes, fine, 1 / curve(fine)))

    def waveforms(self, binaries: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return amplitude, phase without its trend, and the time of merger (s) that is left."""
        amplitude, phase = amplitude_and_phase(binaries, self.frequencies)
        power = amplitude**2 * self.weights * np.exp(-((self.frequencies / TREND_BAND) ** 2))
        power /= power.sum(axis=1, keepdims=True)
        offset = self.frequencies - (power @ self.frequencies)[:, None]
        slope = np.sum(power * offset * phase, axis=1) / np.sum(power * offset**2, axis=1)
        phase -= np.sum(power * phase, axis=1, keepdims=True) + slope[:, None] * offset
        return amplitude, phase, slope / (2 * np.pi)

    def sigma(self, amplitude: Curves) -> np.ndarray:
        """Return the optimal SNR of each waveform, for amplitudes of shape (n, nodes)."""
        return np.sqrt(weighted_squares(amplitude, self.weights[None])[0])

    def vectors(self, amplitude: np.ndarray, phase: np.ndarray) -> np.ndarray:
        """Return the whitened waveforms, with unit length; shape (n, nodes)."""
        whitened = amplitude * np.sqrt(self.weights) / self.sigma(amplitude)[:, None]
        return (whitened * np.exp(1j * phase)).astype(np.complex64)

    def embed(self, binaries: np.ndarray) -> np.ndarray:
        """Return the `vectors` of binaries, which have the shape (n, 4)."""
        return self.vectors(*self.waveforms(binaries)[:2])

    def shifts(self, lags: np.ndarray) -> np.ndarray:
        """Return factors, shape (lags, nodes), that move a vector by each lag (s)."""
        return np.exp(2j * np.pi * np.outer(lags, self.frequencies)).astype(np.complex64)

    def best_match(
        self, signals: np.ndarray, templates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each signal's fitting factor and the index of the template that gives it."""
        conjugates, shifts = templates.conj(), self.shifts(_LAGS)
        keep = min(_SHORTLIST, len(templates))
        factors, winners = [], []
        for batch in np.array_split(signals, len(signals) // 256 + 1):
            shortlist = np.argpartition(np.abs(batch @ conjugates.T), -keep)[:, -keep:]
            products = (batch[:, None] * conjugates[shortlist]).reshape(-1, shifts.shape[1])
            matches = np.abs(products @ shifts.T).max(axis=1).reshape(-1, keep)
            factors.append(matches.max(axis=1))
            winners.append(shortlist[np.arange(len(batch)), matches.argmax(axis=1)])
        return np.concatenate(factors), np.concatenate(winners)
