"""Overlapping blocks of a series, for filtering by FFT."""

from typing import Any

import numpy as np


def overlapping(series: Any, size: int, keep: range, xp: Any = np) -> Any:
    """Blocks of `size` samples whose samples `keep`, end to end, cover the series.

    The series is padded with zeros. The result is a view of shape (blocks, size).
    """
    count = -(-len(series) // len(keep))
    padded = xp.zeros((count - 1) * len(keep) + size, series.dtype)
    padded[keep.start : keep.start + len(series)] = series
    strides = (len(keep) * padded.itemsize, padded.itemsize)
    return xp.lib.stride_tricks.as_strided(padded, (count, size), strides)


def ramp(x: np.ndarray, low: float, high: float) -> np.ndarray:
    """Zero up to `low` and one from `high`, with two continuous derivatives in between."""
    turn = 2 * np.pi * np.clip((x - low) / (high - low), 0, 1)
    return (turn - np.sin(turn)) / (2 * np.pi)


def fade_ends(series: np.ndarray, start: int, stop: int) -> None:
    """Zero `start` samples at each end of a series, in place, and rise to one by sample `stop`."""
    window = ramp(np.arange(stop), start, stop)
    series[:stop] *= window
    series[-stop:] *= window[::-1]
