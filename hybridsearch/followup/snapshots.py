"""The data around a loud event: enough to draw it and to find it on the sky."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy import fft

from hybridsearch.coincidence.eta0 import FLOOR
from hybridsearch.columns import Columns
from hybridsearch.conditioning.condition import Conditioned
from hybridsearch.filtering.stream import Stream
from hybridsearch.followup.noise import amplitude_spectra

_BEFORE, _AFTER = 1.5, 0.5  # s of strain kept; a file's sample rate is known from their sum
_SNR_REACH = 5 / 32  # s of SNR kept to each side: 0.1 s beyond any detector's own peak
_QUIET_TIME = 64.0  # s; about one segment of noise in ten that lasts this long has an event
_TEMPLATE_DURATION = 4  # s in the transform that makes a template
_NO_PEAK = -1
_LARGEST = 6e4  # within half precision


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

    @classmethod
    def none(cls) -> Self:
        """Return a table with no rows."""
        return cls(*(np.empty(0) for _ in fields(cls)))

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
    fitted = _whitened_template(stream, template, snr[peak], sample)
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


def _whitened_template(stream: Stream, template: int, z: complex, sample: int) -> np.ndarray:
    """Return the end of a template, whitened as the data at `sample` were, as a periodic series.

    Its complex SNR is z at the series' first sample.
    """
    filters, drift = stream.filters, stream.data.drift
    size = _TEMPLATE_DURATION * stream.sample_rate
    frequencies = fft.rfftfreq(size, 1 / stream.sample_rate)
    amplitude, phase, delay = (
        np.interp(frequencies, filters.nodes, at_nodes[template], left=0)
        for at_nodes in (filters.amplitude, filters.part.phase, filters.part.delay)
    )
    amplitude *= stream.matched.norms.response_at(_TEMPLATE_DURATION)
    amplitude *= drift.gain_at(sample) @ drift.shares(frequencies)
    amplitude *= np.sqrt(size / 2) / np.linalg.norm(amplitude)
    taper = np.clip(2 * (delay + _BEFORE) + 1.5, 0, 1)  # what comes earlier would wrap round
    return fft.irfft(z * amplitude * taper * np.exp(1j * phase))
