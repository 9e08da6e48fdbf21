"""Intervals of time, as arrays of shape (n, 2) that are sorted and disjoint."""

import itertools
from collections.abc import Iterable

import numpy as np


def runs(mask: np.ndarray) -> np.ndarray:
    """First and stop indices of each run of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def union(spans: Iterable[Iterable[float]], tolerance: float = 1e-5) -> np.ndarray:
    """Any intervals, with those that touch or overlap merged."""
    merged: list[list[float]] = []
    for start, end in sorted(map(tuple, spans)):
        if merged and start <= merged[-1][1] + tolerance:
            merged[-1][1] = max(merged[-1][1], end)
        elif end > start:
            merged.append([start, end])
    return np.array(merged, float).reshape(-1, 2)


def complement(spans: np.ndarray) -> np.ndarray:
    return np.r_[-np.inf, spans.ravel(), np.inf].reshape(-1, 2)


def difference(spans: np.ndarray, others: np.ndarray) -> np.ndarray:
    return union(complement(union([*complement(spans), *others])))


def intersection(spans: np.ndarray, others: np.ndarray) -> np.ndarray:
    return difference(spans, complement(others))


def shared(each: Iterable[np.ndarray]) -> np.ndarray:
    """The time that is in two or more of these sets of spans."""
    return union(span for a, b in itertools.combinations(each, 2) for span in intersection(a, b))


def duration(spans: np.ndarray) -> float:
    return float(np.diff(spans).sum())


def contains(spans: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Which times lie in a span."""
    return np.searchsorted(spans.ravel(), times, "right") % 2 == 1
