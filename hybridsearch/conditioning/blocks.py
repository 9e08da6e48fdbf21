"""Overlapping blocks of a series, for filtering by FFT."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def padded(series: Any, size: int, keep: range, xp: Any = np) -> tuple[Any, np.ndarray]:
    """The series between zeros, and the starts of blocks whose samples `keep` cover it."""
    starts = np.arange(0, len(series), len(keep))
    longer = xp.zeros(int(starts[-1]) + size, series.dtype)
    longer[keep.start : keep.start + len(series)] = series
    return longer, starts


def overlapping(series: np.ndarray, size: int, keep: range) -> np.ndarray:
    """Those blocks, as a view of shape (blocks, size)."""
    return sliding_window_view(padded(series, size, keep)[0], size)[:: len(keep)]


def ramp(x: np.ndarray, low: float, high: float) -> np.ndarray:
    """Zero up to `low` and one from `high`, with two continuous derivatives in between."""
    turn = 2 * np.pi * np.clip((x - low) / (high - low), 0, 1)
    return (turn - np.sin(turn)) / (2 * np.pi)


def fade_ends(series: np.ndarray, start: int, stop: int) -> None:
    """Zero `start` samples at each end of a series, in place, and rise to one by sample `stop`."""
    window = ramp(np.arange(stop), start, stop)
    series[:stop] *= window
    series[-stop:] *= window[::-1]
