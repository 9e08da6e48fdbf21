"""Gathering what the report and the sky maps need."""

import numpy as np

from hybridsearch.followup.noise import Noise
from hybridsearch.followup.snapshots import Snapshots
from hybridsearch.pipeline.harvest import Harvest
from hybridsearch.pipeline.outcomes import Events
from hybridsearch.significance.events import Details, SlidSample

_SAMPLE = 2_500  # slid events kept for being the loudest, and as many again of the rest


def gather_details(harvest: Harvest, events: Events) -> Details:
    """For a search whose unshifted events are these."""
    kept = set(zip(events.time.tolist(), events.stat.tolist(), strict=True))
    loud = {(f.time, f.stat): f.snapshots for f in harvest.loud if (f.time, f.stat) in kept}
    sample = _slid_sample(harvest)
    return Details(
        Noise.concatenate([batch.noise for batch in harvest.batches]),
        Snapshots.concatenate([s for each in loud.values() for s in each] or [Snapshots.none()]),
        sample,
    )


def _slid_sample(harvest: Harvest) -> SlidSample:
    slid = SlidSample.concatenate([SlidSample(b.slid.eta0, b.slid.w_xgb) for b in harvest.batches])
    loudest, rest = np.split(np.argsort(-slid.eta0 * slid.w_xgb), [_SAMPLE])
    return slid[np.r_[loudest, rest[:: len(rest) // _SAMPLE + 1]]]
