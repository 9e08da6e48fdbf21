"""Each event's false-alarm rates and probability of being a merger."""

from dataclasses import dataclass

import numpy as np

from hybridsearch.significance.far import SlideCurve
from hybridsearch.significance.p_astro import p_astro, why_unknown
from hybridsearch.significance.removal import remove_confident
from hybridsearch.significance.slid import Origins, Slid


@dataclass(frozen=True, eq=False)
class Significance:
    columns: dict[str, np.ndarray]  # for the events file
    background: SlideCurve  # with nothing removed
    exclusive: SlideCurve  # without the confident events
    no_p_astro: str | None  # why it is NaN, if it is


def assess(time: np.ndarray, stat: np.ndarray, slid: Slid, floor: float) -> Significance:
    """For all of a search's unshifted events, which it kept above the statistic `floor`."""
    order = np.argsort(-stat, kind="stable")
    origins, back = Origins.of(time[order], stat[order], slid), np.argsort(order)
    background, removal = slid.curve(), remove_confident(origins, slid)
    far, is_limit = background.rate(stat)
    unknown = why_unknown(slid, floor)
    chance = np.full(len(stat), np.nan) if unknown else p_astro(origins, slid, removal.confident)
    columns = {
        "far": far,
        "far_is_limit": is_limit,
        "far_exclusive": removal.far[back],
        "far_exclusive_is_limit": removal.is_limit[back],
        "confident": removal.confident[back],
        "p_astro": chance[back],
    }
    return Significance(columns, background, removal.curve, unknown)
