"""Each detector's whitened strain in short frames, against which any waveform can be filtered.

A waveform is a spectrum over `FREQUENCIES`, as the network's mean noise would whiten it, with its
time at zero. A detector sees it multiplied by its own `response`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from hybridsearch.backend.fftw import Transform
from hybridsearch.burst.chirplets import FRAME, FREQUENCIES, RATE, REACH
from hybridsearch.conditioning.condition import Conditioned
from hybridsearch.conditioning.whitening import binned_mean_square

_HOP = round(FRAME - 2 * REACH * RATE)  # samples of a frame at which a waveform may be centred
_SCALE = np.float32(np.sqrt(2 / FRAME))  # gives each bin of noise the mean power 2
_LINE_BINS = 17  # a running median over these 8 Hz ignores lines
_DEAF = 0.3  # the response below which a detector says little of a waveform
_LEAST_NORM = 1e-6  # of a waveform that lies wholly where a detector has no data


@dataclass(frozen=True, eq=False)
class Frames:
    """One detector's data."""

    data: Conditioned
    response: np.ndarray  # at `FREQUENCIES`, its whitening filter over the network's
    mean_asd: np.ndarray  # the network's, without its lines
    spectra: np.ndarray  # (frames, frequencies), times `response`; frame i is around i `_HOP`
    transform: Transform  # from those to complex SNRs

    def around(self, samples: np.ndarray | int) -> np.ndarray:
        """Return a frame of whitened strain that is centred on each sample."""
        return sliding_window_view(self.data.white, FRAME)[samples - FRAME // 2]

    def spectrum_at(self, sample: int) -> np.ndarray:
        """Return the spectrum of the frame around a sample, whose time is taken as zero.

        Its product with a whitened waveform of unit norm is the complex SNR.
        """
        return fft.rfft(fft.ifftshift(self.around(sample))) * _SCALE

    def norm(self, waveforms: np.ndarray) -> np.ndarray:
        """Return the length of each waveform, as this detector sees it."""
        return np.sqrt(np.abs(waveforms) ** 2 @ self.response**2) + _LEAST_NORM

    def snr(self, waveforms: np.ndarray, samples: np.ndarray, reach: int) -> np.ndarray:
        """Return the complex SNR z of each waveform, within `reach` of each sample.

        The shape is (samples, waveforms, 2 reach + 1), and E|z|² is 2 in noise.
        """
        needed, which = np.unique((samples + _HOP // 2) // _HOP, return_inverse=True)
        filters = waveforms.conj() * (_SCALE / self.norm(waveforms))[:, None]
        frame, waveform = np.divmod(np.arange(len(needed) * len(filters)), len(filters))

        def fill(rows: slice, out: np.ndarray) -> None:
            spectra = self.spectra[needed[frame[rows]]]
            np.multiply(spectra, filters[waveform[rows]], out=out[:, : len(FREQUENCIES)])

        margin = (FRAME - _HOP) // 2 - reach
        series = np.empty((len(frame), FRAME - 2 * margin), np.complex64)
        for rows, z in self.transform.of(len(frame), fill):
            series[rows] = z[:, margin:-margin]
        windows = sliding_window_view(
            series.reshape(len(needed), len(filters), -1), 2 * reach + 1, 2
        )
        return windows[which, :, (samples + _HOP // 2) % _HOP]

    def whitened(self, waveform: np.ndarray, z: complex) -> np.ndarray:
        """Return a frame in which a waveform has the complex SNR z at the centre."""
        spectrum = waveform * self.response * (z / _SCALE / self.norm(waveform))
        return fft.fftshift(fft.irfft(spectrum))

    def waveform_of(self, whitened: np.ndarray) -> np.ndarray:
        """Return the waveform that gives a frame. It is zero where the detector is deaf."""
        inverse = self.response / np.maximum(self.response, _DEAF) ** 2
        return (fft.rfft(fft.ifftshift(whitened)) * inverse).astype(np.complex64)


def network_frames(strain: Sequence[Conditioned]) -> list[Frames]:
    """Return the frames of each detector of a network."""
    best_asd = min(data.asd for data in strain)
    filters = np.array([_whitening_filter(data) * best_asd / data.asd for data in strain])
    mean_filter = ndimage.median_filter(np.sqrt(np.mean(filters**2, axis=0)), _LINE_BINS)
    mean_filter = np.maximum(mean_filter, 1e-3)
    responses, transform = (filters / mean_filter).astype(np.float32), inverse_transform(FRAME)

    frames = []
    for data, response in zip(strain, responses, strict=True):
        windows = sliding_window_view(np.pad(data.white, FRAME // 2), FRAME)[::_HOP]
        spectra = fft.rfft(windows) * response
        frames.append(Frames(data, response, best_asd / mean_filter, spectra, transform))
    return frames


def inverse_transform(size: int) -> Transform:
    """Return the transform from positive frequencies to a complex series."""
    return Transform(size, "c8", "c8", "FFTW_BACKWARD")


def _whitening_filter(data: Conditioned) -> np.ndarray:
    """Return the typical ASD over the ASD at each of `FREQUENCIES`, or zero outside the band."""
    fine = data.whitener.response(4 * FRAME)
    return np.sqrt(np.maximum(binned_mean_square(fine, 4), 0))[: len(FREQUENCIES)]
