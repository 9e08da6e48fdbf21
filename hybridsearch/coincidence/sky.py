"""A dictionary of the ways in which a merger can appear across the detectors."""

import functools
from dataclasses import dataclass

import numpy as np

from hybridsearch.conditioning.resample import RATE
from hybridsearch.physics.detectors import DETECTORS

_ENTRIES = 32  # at each delay
_DRAWS = 40_000
_ITERATIONS = 4


@dataclass(frozen=True, eq=False)
class Sky:
    """Sky positions, inclinations and polarisations, clustered at each whole-tick delay.

    Sources are isotropic and uniform in volume. Row i has the second detector see the merger
    `i - reach` ticks after the first.
    """

    response: np.ndarray  # (delays, entries, detectors), complex unit vectors
    weight: np.ndarray  # (delays, entries), shares of what equally sensitive detectors find

    @property
    def reach(self) -> int:
        return len(self.weight) // 2

    def reversed(self) -> "Sky":
        """The same, with the detectors swapped."""
        return Sky(self.response[::-1, :, ::-1].copy(), self.weight[::-1].copy())


@functools.cache
def sky_dictionary(detectors: tuple[str, ...]) -> Sky:
    rng = np.random.default_rng(0)
    sine, cos_inclination = rng.uniform(-1, 1, (2, _DRAWS))
    longitude, polarization = rng.uniform(0, 2 * np.pi, (2, _DRAWS))
    seen = [DETECTORS[d].response(np.arcsin(sine), longitude, polarization) for d in detectors]
    plus, cross, arrival = np.transpose(seen, (1, 2, 0))
    response = (
        plus * (1 + cos_inclination[:, None] ** 2) / 2 - 1j * cross * cos_inclination[:, None]
    )
    length = np.linalg.norm(response, axis=1)
    delay = np.rint((arrival[:, 1] - arrival[:, 0]) * RATE)
    reach = int(np.abs(delay).max())
    clusters = [
        _cluster(response[here] / length[here, None], length[here] ** 3 / np.sum(length**3))
        for here in (delay == tick for tick in range(-reach, reach + 1))
    ]
    return Sky(*map(np.array, zip(*clusters, strict=True)))


def _cluster(vectors: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weighted k-means of unit vectors whose common phase is of no account."""
    # Start from vectors far from each other, so that rare orientations have a centre too.
    seeds, nearest = [int(weights.argmax())], np.zeros(len(vectors))
    while len(seeds) < _ENTRIES:
        nearest = np.maximum(nearest, np.abs(vectors @ vectors[seeds[-1]].conj()))
        seeds.append(int(np.argmax((1 - nearest) * weights**0.25)))
    centres = vectors[seeds]
    for _ in range(_ITERATIONS):
        overlap = centres.conj() @ vectors.T
        members = (np.abs(overlap).argmax(axis=0) == np.arange(_ENTRIES)[:, None]) * weights
        centres = (members * overlap.conj()) @ vectors + 1e-12 * centres
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    return centres, members.sum(axis=1)
