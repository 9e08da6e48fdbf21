"""One event for each thing that happened."""

import numba
import numpy as np

WINDOW = 0.7  # s


def loudest_in_window(slide: np.ndarray, time: np.ndarray, stat: np.ndarray) -> np.ndarray:
    """Indices, by slide and time, of events with no louder one within `WINDOW` in their slide."""
    order = np.lexsort((time, slide))
    return order[_unbeaten(slide[order], time[order], stat[order])]


@numba.njit(cache=True)
def _unbeaten(slide: np.ndarray, time: np.ndarray, stat: np.ndarray) -> np.ndarray:
    keep = np.ones(len(stat), np.bool_)
    for i in range(len(stat)):
        for j in range(i + 1, len(stat)):
            if slide[j] != slide[i] or time[j] - time[i] > WINDOW:
                break
            keep[j if stat[j] <= stat[i] else i] = False
    return keep
