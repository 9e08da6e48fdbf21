"""Gathering from the units' outcomes what the report and the sky maps need."""

from collections.abc import Sequence

import numpy as np

from hybridsearch.followup.estimates import LEVELS, QUANTITIES
from hybridsearch.followup.noise import Noise
from hybridsearch.followup.snapshots import Snapshots
from hybridsearch.pipeline.outcomes import FollowUp, Outcome
from hybridsearch.significance.events import Details, SlidSample

_MOST_SNAPSHOTS = 2_000  # events; each takes 13 kB in each detector
_SAMPLE = 2_500  # slid events kept for being the loudest, and as many again of the rest


def estimate_columns(
    outcomes: Sequence[Outcome], time: np.ndarray, stat: np.ndarray
) -> dict[str, np.ndarray]:
    """The estimates of the unshifted events with these times and statistics."""
    names = [quantity + ending for quantity in QUANTITIES for ending in LEVELS]
    rows = [each.estimate for each in _follow_ups(outcomes, time, stat)]
    return dict(zip(names, np.reshape(rows, (-1, len(names))).T, strict=True))


def gather_details(outcomes: Sequence[Outcome], time: np.ndarray, stat: np.ndarray) -> Details:
    """For a search whose unshifted events have these times and statistics."""
    loud = [each for each in _follow_ups(outcomes, time, stat) if each.snapshots]
    loud = sorted(loud, key=lambda each: -each.stat)[:_MOST_SNAPSHOTS]
    return Details(
        Noise.concatenate([outcome.noise for outcome in outcomes]),
        Snapshots.concatenate([s for each in loud for s in each.snapshots] or [Snapshots.none()]),
        _slid_sample(outcomes),
    )


def _follow_ups(outcomes: Sequence[Outcome], time: np.ndarray, stat: np.ndarray) -> list[FollowUp]:
    known = {(each.time, each.stat): each for outcome in outcomes for each in outcome.follow_ups}
    return [known[key] for key in zip(time.tolist(), stat.tolist(), strict=True)]


def _slid_sample(outcomes: Sequence[Outcome]) -> SlidSample:
    tables = (outcome.events for outcome in outcomes)
    slid = SlidSample.concatenate([SlidSample(e.eta0, e.w_xgb)[e.slide > 0] for e in tables])
    loudest, rest = np.split(np.argsort(-slid.eta0 * slid.w_xgb), [_SAMPLE])
    return slid[np.r_[loudest, rest[:: len(rest) // _SAMPLE + 1]]]
