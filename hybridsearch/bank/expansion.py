"""Curves that are stored as a few coordinates in a shared basis."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Expansion:
    """A stand-in for the array `coordinates @ basis`, whose rows are made when they are indexed.

    A million long templates then fit in memory, with about fifteen numbers for each.
    """

    coordinates: np.ndarray  # (curves, terms), float32
    basis: np.ndarray  # (terms, nodes), float32

    def __len__(self) -> int:
        return len(self.coordinates)

    def __getitem__(self, rows: np.ndarray | int | slice) -> np.ndarray:
        return self.coordinates[rows] @ self.basis

    def take(self, rows: np.ndarray | slice) -> Self:
        """Return some of the curves, still as coordinates."""
        return replace(self, coordinates=self.coordinates[rows])


Curves = np.ndarray | Expansion  # of shape (curves, nodes)


def weighted_squares(curves: Curves, weights: np.ndarray) -> np.ndarray:
    """Return `weights @ (curves ** 2).T`, for weights of shape (sums, nodes).

    For an expansion each sum is a quadratic form in the coordinates, so no curve is made.
    """
    if not isinstance(curves, Expansion):
        return weights @ np.square(curves, dtype=weights.dtype).T
    basis, coordinates = (part.astype(weights.dtype) for part in (curves.basis, curves.coordinates))
    forms = (basis * weights[:, None]) @ basis.T
    return np.array([np.einsum("ij,ij->i", coordinates @ form, coordinates) for form in forms])
