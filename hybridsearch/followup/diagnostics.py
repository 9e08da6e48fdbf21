"""What a reviewer asks for: each detector's triggers, and the loudest background events' data.

Only a bounded share of either is kept, however long the search. The share does not depend on how
the chunks were grouped, so shards and resumed runs keep the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import h5py
import numpy as np

from hybridsearch.coincidence.slides import CLEARANCE, Slides
from hybridsearch.columns import Columns
from hybridsearch.files import read_arrays
from hybridsearch.filtering.chisq import power_chisq
from hybridsearch.filtering.clustering import WINDOW, cluster_in_time, loudest_in_window
from hybridsearch.filtering.stream import Stream
from hybridsearch.filtering.triggers import Triggers
from hybridsearch.followup.snapshots import Snapshots, is_loud

_TRIGGERS_IN_STRETCH = 32  # for each detector
_TRIGGERS = 2_500  # that each detector keeps for being the loudest, and as many at random
_BACKGROUND_IN_STRETCH = 4  # each takes 0.3% of the time of a chunk with 100 slides
# Background events are kept until it is known which were made from mergers, as the loudest are.
_BACKGROUND = 1_000
# Noise gives some 50 events in all the slides that are `is_loud` for this share of their time.
_BACKGROUND_SHARE = 2e-3
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, as in Fibonacci hashing


@dataclass(frozen=True, eq=False)
class TriggerSample(Columns):
    """Some of the loudest single-detector triggers of each stretch."""

    detector: np.ndarray  # its name, as bytes
    time: np.ndarray  # GPS, of the template's merger
    snr: np.ndarray
    chisq: np.ndarray  # per degree of freedom
    is_vetoed: np.ndarray

    def thinned(self) -> Self:
        """Return each detector's loudest, and others that are picked by a hash of their times."""
        lots = np.round(self.time * 1024).astype(np.uint64) * _SCRAMBLER
        is_kept = np.zeros(len(self), bool)
        for name in np.unique(self.detector):
            own = np.flatnonzero(self.detector == name)
            for key in (-self.snr, lots):
                is_kept[own[np.argsort(key[own], kind="stable")[:_TRIGGERS]]] = True
        return self[is_kept]


@dataclass(frozen=True, eq=False)
class BackgroundSnapshots(Snapshots):
    """A background event, with a row for each detector. Each row's `time` is its own trigger's."""

    eta0: np.ndarray
    w_xgb: np.ndarray
    mass1: np.ndarray  # of the template
    mass2: np.ndarray
    chisq: np.ndarray  # per degree of freedom; zero if the detector was masked

    @property
    def stat(self) -> float:
        """The event's ranking statistic."""
        return float(self.eta0[0] * self.w_xgb[0])


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Triggers in the order of their stretches, and background events with the loudest first."""

    triggers: TriggerSample = field(default_factory=TriggerSample.none)
    background: list[BackgroundSnapshots] = field(default_factory=list)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Return what is kept of any number of parts, which are in time order."""
        samples = [part.triggers for part in parts if len(part.triggers)]
        background = [event for part in parts for event in part.background]
        background.sort(key=lambda event: -event.stat)
        triggers = TriggerSample.concatenate(samples).thinned() if samples else TriggerSample.none()
        return cls(triggers, background[:_BACKGROUND])

    def apart_from(self, times: np.ndarray) -> "Diagnostics":
        """Return these without anything made from the data around some GPS times."""
        return Diagnostics(
            self.triggers[~_is_near(self.triggers.time, times)],
            [event for event in self.background if not _is_near(event.time, times).any()],
        )

    def tables(self) -> dict[str, dict[str, np.ndarray]]:
        """Return the columns to store, by the names of their tables."""
        rows = BackgroundSnapshots.concatenate(self.background or [BackgroundSnapshots.none()])
        event = np.repeat(np.arange(len(self.background)), [len(own) for own in self.background])
        return {
            "triggers": vars(self.triggers),
            "loudest_background": vars(rows) | {"event": event},
        }

    @classmethod
    def read(cls, group: h5py.Group) -> Self:
        """Return those whose `tables` are in a group. The files of release 0.1.0 have none."""
        if "triggers" not in group:
            return cls()
        triggers, columns = read_arrays(group["triggers"]), read_arrays(group["loudest_background"])
        event = columns.pop("event")
        rows = BackgroundSnapshots(**columns)
        return cls(TriggerSample(**triggers), [rows[event == i] for i in np.unique(event)])


def sample_triggers(
    stream: Stream, detector: str, start: float, searched: tuple[float, float]
) -> TriggerSample:
    """Return a stream's loudest triggers, vetoed or not, with one for each transient.

    The stream begins at GPS `start`, and `searched` is the segment from which they are taken.
    """
    filters, triggers = stream.filters, Triggers.concatenate([stream.triggers, stream.vetoed])
    merger_time = filters.part.merger_time[filters.template[triggers.filter_index]]
    time = start + triggers.sample / stream.sample_rate + merger_time

    rows = cluster_in_time(time, triggers.snr.astype(float), WINDOW)
    rows = rows[(searched[0] <= time[rows]) & (time[rows] < searched[1])]
    rows = rows[np.sort(np.argsort(-triggers.snr[rows], kind="stable")[:_TRIGGERS_IN_STRETCH])]
    if not len(rows):
        return TriggerSample.none()
    z, chisq = power_chisq(stream.matched, triggers.filter_index[rows], triggers.sample[rows])
    return TriggerSample(
        detector=np.full(len(rows), detector.encode()),
        time=time[rows],
        snr=np.abs(z).astype(np.float32),
        chisq=chisq.astype(np.float32),
        is_vetoed=rows >= len(stream.triggers),
    )


def worth_keeping(
    slide: np.ndarray, stat: np.ndarray, times: np.ndarray, snr: np.ndarray, slides: Slides
) -> list[int]:
    """Return the indices of those of a stretch's events, in the slides, whose data are kept.

    One trigger recurs in many slides, so each gives only its loudest event. Events that are made
    from a louder zero-lag one will probably be removed with it, so they take no other's place.

    Parameters
    ----------
    times, snr
        In each detector, shape (events, detectors). The times are those before the slide.
    """
    zero_lag, rows = np.flatnonzero(slide == 0), np.flatnonzero(slide)
    detector = snr[rows].argmax(axis=1)
    rows = rows[loudest_in_window(detector, times[rows, detector], stat[rows], CLEARANCE)]
    rows = rows[np.argsort(-stat[rows], kind="stable")]

    shares_data = np.any(np.abs(times[rows, None] - times[zero_lag]) < CLEARANCE, axis=2)
    is_echo = np.any(shares_data & (stat[zero_lag] > stat[rows, None]), axis=1)
    loudest = [*rows[is_echo][:_BACKGROUND_IN_STRETCH], *rows[~is_echo][:_BACKGROUND_IN_STRETCH]]
    return [row for row in loudest if is_loud(stat[row], slides.planned * _BACKGROUND_SHARE)]


def _is_near(times: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return which times have any of the others within `CLEARANCE`."""
    ordered = np.sort(others)
    return ordered.searchsorted(times + CLEARANCE) > ordered.searchsorted(times - CLEARANCE)
