"""One event for each thing that happened."""

import numba
import numpy as np

WINDOW = 0.7  # s


def loudest_in_window(
    slide: np.ndarray, time: np.ndarray, stat: np.ndarray, window: float = WINDOW
) -> np.ndarray:
    """Indices, by slide and time, of events with no louder one within `window` in their slide."""
    order = np.lexsort((time, slide))
    winners = _winners(slide[order], time[order], stat[order], window)
    return order[winners == np.arange(len(order))]


def loudest_nearby(time: np.ndarray, stat: np.ndarray, window: float) -> np.ndarray:
    """The greatest statistic within `window` of each time, its own included."""
    order, loudest = np.argsort(time), np.empty_like(stat)
    loudest[order] = stat[order[_winners(np.zeros_like(order), time[order], stat[order], window)]]
    return loudest


@numba.njit(cache=True)
def _winners(slide: np.ndarray, time: np.ndarray, stat: np.ndarray, window: float) -> np.ndarray:
    """For events in order, the index of the loudest near each; of equals, the earliest."""
    winners, first = np.empty(len(stat), np.int64), 0
    for i in range(len(stat)):
        while slide[first] != slide[i] or time[i] - time[first] > window:
            first += 1
        winners[i] = first
        for j in range(first + 1, len(stat)):
            if slide[j] != slide[i] or time[j] - time[i] > window:
                break
            if stat[j] > stat[winners[i]]:
                winners[i] = j
    return winners
