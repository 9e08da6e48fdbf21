"""The data around a loud event: enough to draw it and to find it on the sky."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Self

import numpy as np
from scipy import fft

from hybridsearch.coincidence.eta0 import FLOOR
from hybridsearch.columns import Columns
from hybridsearch.conditioning.condition import Conditioned
from hybridsearch.filtering.stream import Stream
from hybridsearch.followup.noise import amplitude_spectra
from hybridsearch.followup.track import Track

_BEFORE, _AFTER = 1.5, 0.5  # s of strain kept; a file's sample rate is known from their sum
_SNR_REACH = 5 / 32  # s of SNR kept to each side: 0.1 s beyond any detector's own peak
_QUIET_TIME = 64.0  # s; about one segment of noise in ten that lasts this long has an event
_TEMPLATE_DURATION = 4  # s in the transform that makes a template
_NO_PEAK = -1
_LARGEST = 6e4  # within half precision
_LONG_CHIRP = 4.0  # s that a long template must last for its inspiral to be kept
_INSPIRAL_DURATION, INSPIRAL_RATE = 16, 512  # s and Hz; most of any template's SNR lies there
INSPIRAL_STEP = 1 / 16  # of the noise's standard deviation, to which that strain is rounded
_OF_LONG_CHIRPS = ("inspiral", "track_frequency", "track_time", "track_share")
_NO_ROWS = np.empty(0)


@dataclass(frozen=True, eq=False)
class Snapshots(Columns):
    """A row for each detector of one event or more."""

    time: np.ndarray  # the event's
    detector: np.ndarray  # its name, as bytes
    start: np.ndarray  # GPS time of the first sample of `strain` and `template`
    strain: np.ndarray  # (n, samples), whitened to unit variance
    template: np.ndarray  # the best one, whitened likewise and fitted in amplitude and phase
    snr: np.ndarray  # (n, 2 reach + 1), its complex SNR, for mergers centred on `time`
    peak: np.ndarray  # the sample of `snr` that the event has
    asd: np.ndarray  # (n, frequencies), at the event, in bins of 1 Hz from zero

    # The rest is for long chirps. It is zero in other rows, and has no width if all are such.
    _: KW_ONLY
    inspiral: np.ndarray = field(default_factory=_NO_ROWS.copy)  # more strain, to the same end
    track_frequency: np.ndarray = field(default_factory=_NO_ROWS.copy)  # (n, nodes), Hz
    track_time: np.ndarray = field(default_factory=_NO_ROWS.copy)  # s after `time`
    track_share: np.ndarray = field(default_factory=_NO_ROWS.copy)  # of SNR², expected at each

    def __post_init__(self) -> None:
        for name in _OF_LONG_CHIRPS:
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.empty((len(self), 0), np.int8))

    @classmethod
    def concatenate(cls, tables: Sequence[Self]) -> Self:
        """Return the rows of one or more tables, of which only some need be of long chirps."""

        def joined(name: str) -> np.ndarray:
            pieces = [getattr(table, name) for table in tables]
            if name in _OF_LONG_CHIRPS:
                width = max(piece.shape[1] for piece in pieces)
                pieces = [p if p.size else np.zeros((len(p), width), p.dtype) for p in pieces]
            return np.concatenate(pieces)

        return cls(**{column.name: joined(column.name) for column in fields(cls)})

    @property
    def is_long(self) -> bool:
        """Whether these rows, which are of one event, hold a long chirp's inspiral and track."""
        return bool(self.track_share.any())

    @property
    def inspiral_times(self) -> np.ndarray:
        """The seconds after each row's `time` of the samples of its `inspiral`."""
        end = self.start - self.time + _BEFORE + _AFTER
        return end[:, None] + np.arange(-self.inspiral.shape[1], 0) / INSPIRAL_RATE

    @property
    def sample_rate(self) -> int:
        """That of `strain`, `template` and `snr`, in Hz."""
        return round(self.strain.shape[1] / (_BEFORE + _AFTER))

    @property
    def is_burst(self) -> np.ndarray:
        """Which rows hold a burst's reconstructed waveform as their `template`, and no `snr`."""
        return self.peak == _NO_PEAK

    @property
    def reach(self) -> int:
        """The samples of `snr` to each side of the event's time."""
        return self.snr.shape[1] // 2


def is_loud(eta0: float, seconds: float) -> bool:
    """Return whether noise, whose rate goes as 1 / Lambda, seldom gives eta0 in that time."""
    return bool(eta0**2 > FLOOR**2 + 2 * np.log(seconds / _QUIET_TIME))


def take_snapshot(
    stream: Stream,
    detector: str,
    filter_index: int,
    sample: int,
    centre: int,
    start: float,
    with_asd: bool = True,
) -> Snapshots:
    """Return one detector's row for an event.

    The event's filter peaks at `sample` in this stream, and at `centre` in the loudest detector's.
    The stream begins at GPS `start`. The ASD takes a third of the time, and drawing needs none.
    """
    filters, rate = stream.filters, stream.sample_rate
    before, after, reach = map(filters.band.even_samples, (_BEFORE, _AFTER, _SNR_REACH))
    template, peak = filters.template[filter_index], reach + sample - centre

    on_even_sample = stream.matched.snr(np.array([filter_index]), np.array([centre]), reach + 1)[0]
    snr = on_even_sample[1 + centre % 2 :][: 2 * reach + 1]
    track = Track(stream, template, sample)
    fitted = _whitened_template(track, snr[peak])
    fitted = np.roll(fitted, before + sample - centre)[: before + after]
    asd = amplitude_spectra(stream.data, np.array([sample]))[0] if with_asd else np.empty(0)
    row = {
        "time": start + centre / rate + filters.part.merger_time[template],
        "detector": detector.encode(),
        "start": start + (centre - before) / rate,
        "strain": _in_half_precision(stream.data.white[centre - before : centre + after]),
        "template": _in_half_precision(fitted),
        "snr": snr,
        "peak": peak,
        "asd": asd.astype(np.float32),
    }
    if filters.part.is_long and filters.part.duration[template] > _LONG_CHIRP:
        row |= _long_chirp(track, centre, centre + after)
    return Snapshots(**{name: np.array([value]) for name, value in row.items()})


def reconstruction_row(
    data: Conditioned, detector: str, fitted: np.ndarray, first: int, start: float, time: float
) -> Snapshots:
    """Return one detector's row for a burst at GPS `time`, in data that begin at GPS `start`.

    `fitted` is its whitened waveform, from the sample `first`.
    """
    rate = data.sample_rate
    before, after, reach = map(data.band.even_samples, (_BEFORE, _AFTER, _SNR_REACH))
    centre = int(np.clip(round((time - start) * rate), before, len(data.white) - after))
    samples = np.arange(centre - before, centre + after)
    fitted = np.interp(samples, first + np.arange(len(fitted)), fitted, left=0, right=0)
    row = {
        "time": time,
        "detector": detector.encode(),
        "start": start + samples[0] / rate,
        "strain": _in_half_precision(data.white[samples]),
        "template": _in_half_precision(fitted),
        "snr": np.zeros(2 * reach + 1, np.complex64),
        "peak": _NO_PEAK,
        "asd": amplitude_spectra(data, np.array([centre]))[0].astype(np.float32),
    }
    return Snapshots(**{name: np.array([value]) for name, value in row.items()})


def _in_half_precision(series: np.ndarray) -> np.ndarray:
    return series.clip(-_LARGEST, _LARGEST).astype(np.float16)


def _long_chirp(track: Track, centre: int, stop: int) -> dict[str, np.ndarray]:
    """Return the columns of a long chirp, for strain that is kept up to the sample `stop`."""
    stream, nodes = track.stream, track.stream.filters.nodes
    samples = np.arange(stop - _INSPIRAL_DURATION * stream.sample_rate, stop)
    spectrum = fft.rfft(stream.data.white.take(samples, mode="clip"), norm="ortho")
    inspiral = fft.irfft(spectrum, _INSPIRAL_DURATION * INSPIRAL_RATE, norm="ortho")

    merger = centre / stream.sample_rate + stream.filters.part.merger_time[track.template]
    time = track.sample / stream.sample_rate + track.delay(nodes) - merger
    (power,) = stream.matched.norms.power_shares(np.array([track.template]))
    power *= track.presence(nodes) * track.gain(nodes)
    return {
        "inspiral": np.rint(inspiral / INSPIRAL_STEP).clip(-127, 127).astype(np.int8),
        "track_frequency": nodes.astype(np.float32),
        "track_time": time.astype(np.float32),
        "track_share": (power / power.sum()).astype(np.float32),
    }


def _whitened_template(track: Track, z: complex) -> np.ndarray:
    """Return the end of a template, whitened as the data were, as a periodic series.

    Its complex SNR is z at the series' first sample.
    """
    stream = track.stream
    size = _TEMPLATE_DURATION * stream.sample_rate
    frequencies = fft.rfftfreq(size, 1 / stream.sample_rate)
    amplitude = track.amplitude(frequencies) * (frequencies >= stream.filters.nodes[0])
    amplitude *= stream.matched.norms.response_at(_TEMPLATE_DURATION) * track.gain(frequencies)
    amplitude *= np.sqrt(size / 2) / np.linalg.norm(amplitude)
    delay = track.delay(frequencies)
    taper = np.clip(2 * (delay + _BEFORE) + 1.5, 0, 1)  # what comes earlier would wrap round
    return fft.irfft(z * amplitude * taper * np.exp(1j * track.phase(frequencies)))
