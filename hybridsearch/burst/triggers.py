"""One detector's triggers: transients, each with the waveforms that may explain it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft

from hybridsearch.burst.chirplets import FRAME, FREQUENCIES, RATE, first_pass, neighbourhood
from hybridsearch.burst.clusters import Cluster, find_cluster
from hybridsearch.burst.frames import Frames
from hybridsearch.burst.seeds import find_seeds
from hybridsearch.columns import Columns
from hybridsearch.filtering.clustering import cluster_in_time

_CHIRPLETS = 11  # the likeliest, that stand for all those that fit a trigger
_LOG_CELLS = 9.0  # ln of the independent chirplets in a second, by which ln B is normalised
_LEAST_LOG_BAYES = 1.0  # noise gives a trigger every 15 s or so
_WINDOW = 0.3  # s within which only the likeliest seed becomes a trigger
_CLUSTER_COST = 1.0  # in ln B, of needing more than a chirplet
_BANDS = FREQUENCIES.searchsorted(np.geomspace(20, 512, 24, endpoint=False))  # their first bins
_SHOWING_SNR = 2.5
_RINGING = 3.0  # s for which the whitening filter spreads a loud glitch


@dataclass(frozen=True)
class Shape:
    """The mean parameters of the chirplets that fit a trigger."""

    centre: float  # Hz
    width: float
    slope: float  # s
    bend: float
    chirp_power: float  # the SNR² that the best gains from its sweep


@dataclass(frozen=True, eq=False)
class Trigger:
    """A transient in one detector.

    Its waveforms are the likeliest chirplets, best first. The last is the best one plus the excess
    in its cluster of pixels, which is called the reconstruction.
    """

    sample: int  # at which the waveforms have their time zero
    log_bayes: float  # ln B against Gaussian noise, for one burst in each second
    waveforms: np.ndarray  # (waveforms, frequencies)
    z: np.ndarray  # their complex SNRs
    log_weight: np.ndarray  # ln of their probabilities, from this detector alone
    shape: Shape
    cluster: Cluster

    @property
    def best(self) -> np.ndarray:
        """The likeliest waveform."""
        return self.waveforms[self.log_weight.argmax()]

    @property
    def snr(self) -> float:
        """That of the likeliest waveform."""
        return float(np.abs(self.z[self.log_weight.argmax()]))

    @property
    def spectrum(self) -> np.ndarray:
        """The likeliest waveform's amplitude in each of the `_BANDS`, as a unit vector."""
        power = np.add.reduceat(np.abs(self.best) ** 2, _BANDS)
        return np.sqrt(power / power.sum())


@dataclass(frozen=True, eq=False)
class TriggerTable(Columns):
    """One detector's triggers in time order, for comparing with others."""

    sample: np.ndarray
    log_bayes: np.ndarray
    snr: np.ndarray
    spectrum: np.ndarray  # (n, bands), as `Trigger.spectrum`

    @classmethod
    def of(cls, triggers: list[Trigger]) -> Self:
        return cls(
            sample=np.array([trigger.sample for trigger in triggers]),
            log_bayes=np.array([trigger.log_bayes for trigger in triggers]),
            snr=np.array([trigger.snr for trigger in triggers]),
            spectrum=np.reshape([trigger.spectrum for trigger in triggers], (-1, len(_BANDS))),
        )

    def in_band_of(self, trigger: Trigger) -> Self:
        """Return those that share enough frequencies with a trigger to show in its waveform."""
        return self[self.snr * (self.spectrum @ trigger.spectrum) > _SHOWING_SNR]

    def any_near(self, samples: np.ndarray, seconds: float) -> np.ndarray:
        """Return which samples have one of these within so many seconds."""
        first, stop = self.sample.searchsorted(samples + seconds * RATE * np.array([[-1], [1]]))
        return stop > first

    def loudest_near(self, trigger: Trigger) -> float:
        """Return the greatest SNR of the others that may ring at the time of one of these."""
        seconds = np.abs(self.sample - trigger.sample) / RATE
        return float(self.snr[(seconds > 0) & (seconds < _RINGING)].max(initial=0))


def find_triggers(frames: Frames) -> list[Trigger]:
    """Return a detector's triggers in time order."""
    seeds = find_seeds(frames.data.white)
    fits = [
        _Fit(frames, sample, index)
        for sample, index in zip(seeds.sample.tolist(), seeds.chirplet.tolist(), strict=True)
    ]
    log_bayes = np.array([fit.log_bayes for fit in fits])
    kept = cluster_in_time(seeds.sample / RATE, log_bayes, _WINDOW)
    return [_trigger(frames, fits[i]) for i in kept if log_bayes[i] > _LEAST_LOG_BAYES]


class _Fit:
    """The SNR of every chirplet in the neighbourhood of a seed."""

    def __init__(self, frames: Frames, sample: int, chirplet: int) -> None:
        seed = first_pass()[chirplet]
        self.sample, self.grid = sample, neighbourhood(seed)
        grid, response = self.grid, frames.response[self.grid.bins]
        data = frames.spectrum_at(sample)[grid.bins].conj()
        envelopes = grid.envelopes * response
        norms = np.sqrt(envelopes**2 @ (np.abs(grid.tracks) ** 2).T + 1e-12)
        weighted = (envelopes * data)[:, None] * grid.shifts
        products = weighted.reshape(-1, len(data)) @ grid.tracks.T
        # The axes are those of the envelopes, the shifts and the tracks.
        self.z = products.reshape(*weighted.shape[:2], -1).conj() / norms[:, None]

        half_power = np.abs(self.z) ** 2 / 2
        self.likelihood = np.exp(half_power - half_power.max())
        log_mean = float(half_power.max() + np.log(self.likelihood.mean()))
        self.log_bayes = log_mean + seed.log_prior - _LOG_CELLS

    def likeliest(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the best chirplets at their best times, their SNRs, and ln of their shares."""
        grid, by_shape = self.grid, self.likelihood.sum(axis=1, dtype=float)
        best = np.argsort(-by_shape, axis=None)[:_CHIRPLETS]
        envelope, track = np.unravel_index(best, by_shape.shape)
        shift = np.abs(self.z[envelope, :, track]).argmax(axis=1)
        waveforms = np.zeros((_CHIRPLETS, len(FREQUENCIES)), np.complex64)
        waveforms[:, grid.bins] = grid.envelopes[envelope] * grid.tracks[track] * grid.shifts[shift]
        shares = by_shape[envelope, track] / by_shape[envelope, track].sum()
        return waveforms, self.z[envelope, shift, track], np.log(shares + 1e-30)

    def shape(self, chirp_power: float) -> Shape:
        grid, posterior = self.grid, self.likelihood / self.likelihood.sum()
        by_envelope, by_track = posterior.sum(axis=(1, 2)), posterior.sum(axis=(0, 1))
        means = [by_envelope @ grid.centre, by_envelope @ grid.width]
        means += [by_track @ grid.slope, by_track @ grid.bend]
        centre, width, slope, bend = map(float, means)
        return Shape(centre, width, slope, bend, chirp_power)


def _trigger(frames: Frames, fit: _Fit) -> Trigger:
    """Join the cluster of pixels to a seed's chirplets."""
    chirplets, z, log_shares = fit.likeliest()
    fitted = frames.whitened(chirplets[0], z[0])
    cluster = find_cluster(frames.around(fit.sample), fitted)
    reconstruction = frames.waveform_of(fitted + cluster.excess_strain())
    spectrum = frames.spectrum_at(fit.sample) * frames.response
    reconstruction_z = np.vdot(reconstruction, spectrum) / frames.norm(reconstruction)

    # Excess power at a line is no waveform that the detector could see, so it adds no SNR.
    gained = (np.abs(reconstruction_z) ** 2 - np.abs(z[0]) ** 2) / 2
    log_odds = np.r_[log_shares, min(cluster.log_bayes, gained) - _CLUSTER_COST]
    log_total = np.logaddexp(0, log_odds[-1])
    return Trigger(
        sample=fit.sample,
        log_bayes=fit.log_bayes + log_total,
        waveforms=np.vstack([chirplets, reconstruction]),
        z=np.r_[z, reconstruction_z],
        log_weight=log_odds - log_total,
        shape=fit.shape(float(np.abs(z[0]) ** 2) - _pulse_power(frames, fit, spectrum)),
        cluster=cluster,
    )


def _pulse_power(frames: Frames, fit: _Fit, spectrum: np.ndarray) -> float:
    """Return the greatest SNR² of a fit's envelopes with no sweep, at any time in the frame."""
    envelopes, bins = fit.grid.envelopes, fit.grid.bins
    norms = np.linalg.norm(envelopes * frames.response[bins], axis=1, keepdims=True) + 1e-6
    z = fft.ifft(envelopes / norms * spectrum[bins], FRAME, norm="forward")
    return float(np.abs(z).max() ** 2)
