"""Clustering in time, so that each thing that happened gives one trigger or event."""

import numba
import numpy as np

WINDOW = 0.7  # s within which two events are taken to be of one source


def loudest_in_window(
    slide: np.ndarray, time: np.ndarray, stat: np.ndarray, window: float = WINDOW
) -> np.ndarray:
    """Return the indices of the events with no louder one within `window` seconds in their slide.

    They are ordered by slide, and then by time.
    """
    order = np.lexsort((time, slide))
    loudest = _loudest_neighbours(slide[order], time[order], stat[order], window)
    return order[loudest == np.arange(len(order))]


def cluster_in_time(time: np.ndarray, stat: np.ndarray, window: float) -> np.ndarray:
    """Return what `loudest_in_window` does, for things that belong to no slide."""
    return loudest_in_window(np.zeros(len(time), int), time, stat, window)


def loudest_nearby(
    time: np.ndarray, stat: np.ndarray, window: float, family: np.ndarray | None = None
) -> np.ndarray:
    """Return the greatest statistic within `window` seconds of each time, its own included.

    If each has a `family`, only those of the same one count.
    """
    family = np.zeros(len(time), int) if family is None else family
    order, greatest = np.lexsort((time, family)), np.empty_like(stat)
    loudest = _loudest_neighbours(family[order], time[order], stat[order], window)
    greatest[order] = stat[order[loudest]]
    return greatest


@numba.njit(cache=True)
def _loudest_neighbours(
    slide: np.ndarray, time: np.ndarray, stat: np.ndarray, window: float
) -> np.ndarray:
    """Return the index of the loudest event near each, or of the earliest among equals.

    The events must be ordered by slide, and then by time.
    """
    loudest, first = np.empty(len(stat), np.int64), 0
    for i in range(len(stat)):
        while slide[first] != slide[i] or time[i] - time[first] > window:
            first += 1
        loudest[i] = first
        for j in range(first + 1, len(stat)):
            if slide[j] != slide[i] or time[j] - time[i] > window:
                break
            if stat[j] > stat[loudest[i]]:
                loudest[i] = j
    return loudest
