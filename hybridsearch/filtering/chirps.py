"""The common chirps of short templates, which are taken out of the data.

Sub-banks whose templates last about as long form a group. Its common chirp is

    c(f) = A(f) exp(i Phi(f)),

where the reference amplitude A is the same for all groups, and the phase Phi is that of a typical
template of the group, brought smoothly to zero at `_CHIRP_END`.
"""

import numpy as np
from scipy import ndimage

from hybridsearch.bank.hierarchy import lead_times, sharing_a_chirp
from hybridsearch.bank.part import Part

LOW_RATE = 128  # Hz, of the complex series that hold the chirps; above it no template lasts long
_CHIRP_END = 116.0  # Hz
_WALL = 20.0  # Hz; below it the noise rises about as the tenth power
_GROUP_WIDTH = 0.55  # s by which the lead times within a group may differ
_PAD = 16  # nodes added below the first, so that a spline does not bend there


def reference_amplitude(frequencies: np.ndarray, f_lower: float) -> np.ndarray:
    """Return A(f): an inspiral's (f / 100 Hz)^(-7/6) from `f_lower`, and zero below it.

    From a start below `_WALL` it rises against the noise there. Otherwise what the ends of a short
    transform leak from the most sensitive frequencies would swamp the heaviest templates.
    """
    positive = np.maximum(frequencies, 1)
    # The lift is (_WALL / f_lower)^12 at f_lower, and dies away above it as the sixth power.
    lift = 1 + max((_WALL / f_lower) ** 12 - 1, 0) * (f_lower / positive) ** 6
    return (frequencies >= f_lower) * (positive / 100) ** (-7 / 6) * lift


def group_sub_banks(part: Part) -> tuple[np.ndarray, np.ndarray]:
    """Return the group of each sub-bank, and each group's Phi in rad, shape (groups, nodes).

    Phi lies midway between the mean phases of the group's shortest and longest sub-banks.
    """
    lead, neighbours = lead_times(part.delay[:], part.inner_product), part.coarse.neighbours
    # A sparse bank fills its sub-banks with templates of other durations, which must not count.
    members = np.where(sharing_a_chirp(neighbours, lead), neighbours, neighbours[:, :1])
    mean_phase = part.phase[members].mean(axis=1, dtype=float)
    mean_lead = lead[members].mean(axis=1)

    _, groups = np.unique(np.maximum(mean_lead, 0) // _GROUP_WIDTH, return_inverse=True)
    by_group = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    extremes = np.array([own[np.argsort(mean_lead[own])[[0, -1]]] for own in by_group])
    phase = _ending_smoothly(mean_phase[extremes].mean(axis=1), part.inner_product.frequencies)
    return groups, phase.astype(np.float32)


def dechirping_filters(
    part: Part, phase: np.ndarray, seconds: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the two parts of conj(c) = A + A (exp(-i Phi) - 1), for a transform of `seconds`.

    The first covers the whole band and is shared by all groups, shape (1, bins). The second is
    zero above `LOW_RATE`, and so is cheap to apply for each group, shape (groups, low bins). Both
    include the normalisation of the transform back.
    """
    nodes, band = part.inner_product.frequencies, part.band
    frequencies = np.arange(seconds * band.sample_rate // 2) / seconds
    amplitude = reference_amplitude(frequencies, band.f_lower) / len(frequencies)

    # The phase is cubic in log frequency: kinks at the nodes would smear a chirp of many cycles.
    low = slice(seconds * LOW_RATE)
    among_nodes = np.interp(np.log(frequencies[low] + 1e-9), np.log(nodes), range(len(nodes)))
    padded = np.pad(phase.astype(float), ((0, 0), (_PAD, 0)), "reflect", reflect_type="odd")
    low_phase = np.array([ndimage.map_coordinates(own, [among_nodes + _PAD]) for own in padded])
    return amplitude[None], amplitude[low] * np.expm1(-1j * low_phase)


def _ending_smoothly(phase: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Return phases less their tangents at `_CHIRP_END`, and zero from there on."""
    end = np.searchsorted(nodes, _CHIRP_END)
    slope = np.gradient(phase, nodes, axis=1)[:, end, None]
    ended = phase - (phase[:, end, None] + slope * (nodes - nodes[end]))
    ended[:, end:] = 0
    return ended
