"""One event for a source that several stages find."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hybridsearch.followup.snapshots import Snapshots
from hybridsearch.physics.waveforms import chirp_mass, chirp_time
from hybridsearch.stages.events import Findings

_SAME_SOURCE = 0.15  # s between two stages' times for it
_LEAST_POWER = 0.6  # of the later stage's SNR², for the earlier's waveform to describe a source
_LOUD_STAT = 8.0  # which noise does not reach
_OFF_TRACK = 1.25  # the factor by which a piece of a chirp may differ from it in frequency


def one_per_source(by_stage: Sequence[Findings]) -> Findings:
    """Join the stages' findings, so that a zero-lag event has what each of them measured of it.

    Where stages give different parameters for one source, the event is the earlier stage's, with
    the greater statistic and both sets of parameters. Any other events that lie close together are
    left to be clustered, as those of the slides are. So is a burst that outranks a template which
    misses much of its power, since that template's masses would mislead.
    """
    joined = by_stage[0]
    for later in by_stage[1:]:
        joined = _joined(joined, later)
    return joined


def _joined(earlier: Findings, later: Findings) -> Findings:
    both = Findings.concatenate([earlier, later])
    events, parameters, snapshots = both.events, both.parameters, both.snapshots
    zero_lag, count = np.flatnonzero(events.slide == 0), len(earlier.snapshots)
    if not count or earlier.parameters.keys() & later.parameters.keys():
        return both

    is_kept, power = np.ones(len(events), bool), np.nansum(events.snr**2, axis=1)
    for source in range(count, len(zero_lag)):
        own, others = zero_lag[source], zero_lag[:count]
        is_near = np.abs(events.time[others] - events.time[own]) < _SAME_SOURCE
        if not is_near.any():
            continue
        target = int(np.where(is_near, events.stat[others], -1).argmax())
        kept = others[target]
        if events.stat[own] > events.stat[kept]:
            if power[kept] < _LEAST_POWER * power[own]:
                continue
            for column in (events.eta0, events.w_xgb, events.slides):
                column[kept] = column[own]
        is_kept[own] = False
        for name in later.parameters:
            parameters[name][target] = parameters[name][source]
        if (rows := snapshots[source]) is not None:
            rows = replace(rows, time=np.full(len(rows), events.time[kept]))
            snapshots[target] = Snapshots.concatenate([*filter(None, [snapshots[target]]), rows])
    return both[is_kept]


def is_piece_of_chirp(zero_lag: Findings) -> np.ndarray:
    """Return which zero-lag events are bursts on the track of a louder template's inspiral.

    A loud chirp that lasts for seconds gives a row of them. They would otherwise count as sources.
    """
    time, stat, parameters = zero_lag.events.time, zero_lag.events.stat, zero_lag.parameters
    is_piece = np.zeros(len(time), bool)
    if not {"mass1", "central_frequency"} <= parameters.keys():
        return is_piece
    mchirp = chirp_mass(parameters["mass1"], parameters["mass2"])
    bursts = np.flatnonzero(np.isnan(mchirp))
    frequency = parameters["central_frequency"][bursts]
    for merger in np.flatnonzero(np.isfinite(mchirp) & (stat > _LOUD_STAT)):
        least = chirp_time(mchirp[merger], frequency * _OFF_TRACK)
        most = chirp_time(mchirp[merger], frequency / _OFF_TRACK)
        before = time[merger] - time[bursts]
        is_piece[bursts] |= (least < before) & (before < most) & (stat[bursts] < stat[merger])
    return is_piece
