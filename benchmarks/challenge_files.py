"""Strain files that cost as much to read as the challenge's.

Our noise is made in single precision, so it compresses to half the size of theirs.
"""

from dataclasses import dataclass, replace

import numpy as np

from hybridsearch.simulation.datasets import Dataset
from hybridsearch.simulation.strain_files import write_strain
from hybridsearch.strain.series import Series


@dataclass(frozen=True, eq=False)
class Dithered(Series):
    """A series with all the bits of its samples in use."""

    plain: Series

    def read(self, first, stop):
        dither = np.random.default_rng(first).random(stop - first)
        return self.plain.read(first, stop) * (1 + 1e-7 * dither)


def write_like_the_challenge(dataset: Dataset, kind, path):
    noise = [Dithered(s.detector, s.start, s.rate, s.length, s) for s in dataset.background]
    write_strain(replace(dataset, background=noise), {kind: path}, compress=True)
