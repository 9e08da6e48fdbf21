"""Strain that is not stored as strain."""

from collections.abc import Sequence
from dataclasses import replace

from hybridsearch.conditioning.condition import Conditioned

_PYCBC_SCALE = 5.9029581035870565e20  # DYN_RANGE_FAC, by which PyCBC multiplies strain
_O3_ASD = 5e-24  # per root Hz, from 80 to 300 Hz
_PLAUSIBLE = (_O3_ASD / 4, _O3_ASD * 50)


def in_strain(network: Sequence[Conditioned]) -> list[Conditioned]:
    """The detectors' data with noise levels that a detector could have, their ratios unchanged.

    The statistic weighs a candidate by the volume that the detectors can see. Data in unknown
    units are taken to be as sensitive as O3.
    """
    best = min(data.asd for data in network)
    scale = known_scale(best) or best / _O3_ASD
    return [replace(data, asd=data.asd / scale) for data in network]


def known_scale(asd: float) -> float | None:
    """What strain was multiplied by, if a network's best typical ASD tells."""
    scales = (scale for scale in (1, _PYCBC_SCALE) if _PLAUSIBLE[0] < asd / scale < _PLAUSIBLE[1])
    return next(scales, None)
