"""The posterior of an event's masses and spin, by importance sampling.

The prior is uniform in ln chirp mass and in mass ratio, and Gaussian in effective spin. It is
narrow in spin for two neutron stars, and fades out for bodies lighter than any of those.
The likelihood is exp(SNR² / 2), which is marginalised over each detector's amplitude and phase. It
is then marginalised over the error of waveforms that lack precession and higher modes.

Sources that fit the data lie along a thin, curved ridge, on which chirp mass and spin make up for
a change in mass ratio. So the ridge is found first, and the samples are drawn around it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from hybridsearch.followup.likelihood import EventData
from hybridsearch.followup.waveform_table import (
    LEAST_MASS_FREQUENCY,
    LOG_RATIOS,
    SPINS,
    component_masses,
)
from hybridsearch.physics.neutron_stars import MAX_STAR_MASS, MAX_STAR_SPIN, MIN_STAR_MASS

# Masses of the heavier body, and the prior's spread in spin at each. A black hole's is about that
# of isotropic spins with sizes uniform up to 1. The redshift blurs the line between the two kinds.
_SPIN_SPREAD = (MAX_STAR_MASS, 1.1 * MAX_STAR_MASS), (MAX_STAR_SPIN / 2, 0.3)
_FADING = 0.1  # in ln mass; the width of the Gaussian by which the prior falls below the lightest
_MOST_CHIRP_MASS = 2000.0  # solar masses
_EXCLUDED = 1e9  # taken from the ln posterior of a sample beyond the prior's bounds
# Mass ratios, and the waveform's error at each as a share of its amplitude. Precession and higher
# modes grow with the asymmetry. The errors are set with benchmarks/estimates.py --seed 5.
_WAVEFORM_ERROR = (0.0, 1.0), (0.14, 0.02)

_BANK_SNR = 5.0  # at which a posterior is as wide as the gaps in a bank
_WIDENING = 1.4  # of the proposal, over the width expected of the posterior
_TAILS = 3  # degrees of freedom in the proposal's Student distributions
_PILOT_SAMPLES = 400
_LEAST_EFFICIENCY, _REPEATS = 0.05, 2  # a draw that is less efficient is repeated, so many times
_ITERATIONS = 3  # of Gauss and Newton's method
_LONGEST_STEP = 0.3  # in ln chirp mass, of one iteration; it also bounds the proposal's width
_PROBES = np.array([[0, 0, 0], [2e-3, 0, 0], [0, 0, 0.02]])  # the steps that give derivatives


@dataclass(frozen=True, eq=False)
class Samples:
    """Weighted samples of the posterior."""

    sources: np.ndarray  # (n, 3), as in `waveform_table`
    weight: np.ndarray  # they sum to one
    reach: np.ndarray  # Mpc, at which each would have its SNR if overhead and face-on

    @property
    def efficiency(self) -> float:
        """The effective number of samples, over their number."""
        return 1 / np.sum(self.weight**2) / len(self.weight)


def sample_masses(
    data: EventData, start: np.ndarray, snr: float, count: int, rng: np.random.Generator
) -> Samples:
    """Return `count` samples for an event of some SNR, whose template is the source `start`.

    A loud event's posterior is narrower than its distance from the template. So small pilot
    samples close in on it first, each half as wide as the last. If a few samples still take all
    the weight, they have found a better fit, and the draw is repeated around that.
    """
    resolution = snr / np.sqrt(error_variance(snr, LOG_RATIOS)) / _WIDENING
    target = data.positions(data.amplitude, np.zeros_like(data.phase))
    centres = np.column_stack(np.broadcast_arrays(start[0], LOG_RATIOS, start[2]))
    ridge = Ridge.towards(data, target, centres, resolution.clip(max=_BANK_SNR))

    pilot_snr = _BANK_SNR
    while pilot_snr < resolution.max():
        _, target = _weighted_draw(data, ridge, snr, _PILOT_SAMPLES, rng)
        pilot_snr *= 2
        ridge = Ridge.towards(data, target, ridge.centres, resolution.clip(max=pilot_snr))

    samples, target = _weighted_draw(data, ridge, snr, count, rng)
    for _ in range(_REPEATS):
        if samples.efficiency > _LEAST_EFFICIENCY:
            break
        resolution /= _WIDENING
        ridge = Ridge.towards(data, target, ridge.centres, resolution)
        samples, target = _weighted_draw(data, ridge, snr, count, rng)
    return samples


def _weighted_draw(
    data: EventData, ridge: "Ridge", snr: float, count: int, rng: np.random.Generator
) -> tuple[Samples, np.ndarray]:
    """Return samples from around a ridge, and the position of the most probable one."""
    drawn, log_proposal = ridge.draw(count, rng)
    sources = _bounded(drawn, data)
    amplitude, phase = data.aligned_waveforms(sources)
    power, sigma = data.power(amplitude, phase)
    log_posterior = _log_likelihood(sources, power, snr) + _log_prior(sources)
    log_posterior[(sources != drawn).any(axis=1)] -= _EXCLUDED
    best = log_posterior.argmax()

    weight = softmax(log_posterior - log_proposal)
    samples = Samples(sources, weight, sigma / np.sqrt(np.maximum(power, 1)))
    return samples, data.positions(amplitude[best], phase[best])


def error_variance(snr: float, log_ratio: np.ndarray) -> np.ndarray:
    """Return the variance of noise plus waveform error, in units of the noise's: 1 + (e SNR)²."""
    error = np.interp(np.exp(log_ratio), *_WAVEFORM_ERROR)
    return 1 + (error * snr) ** 2


def _log_likelihood(sources: np.ndarray, power: np.ndarray, snr: float) -> np.ndarray:
    """Return ln L from each source's SNR², marginalised over the waveform's error.

    The error is Gaussian along each of the three directions in which a source changes its signal.
    """
    variance = error_variance(snr, sources[:, 1])
    return (power - power.max()) / 2 / variance - 3 / 2 * np.log(variance)


def _log_prior(sources: np.ndarray) -> np.ndarray:
    """Return the ln density of the prior in the sources' coordinates, up to a constant."""
    log_mchirp, log_ratio, spin = sources.T
    _, mass2 = component_masses(np.exp(log_mchirp), np.exp(log_ratio))
    too_light = np.maximum(np.log(MIN_STAR_MASS / mass2), 0) / _FADING
    spread = spin_spread(sources)
    return log_ratio - np.log(spread) - ((spin / spread) ** 2 + too_light**2) / 2


def spin_spread(sources: np.ndarray) -> np.ndarray:
    """Return the prior's standard deviation of effective spin, at each source's masses."""
    mass1, _ = component_masses(*np.exp(sources[:, :2].T))
    return np.asarray(np.interp(mass1, *_SPIN_SPREAD))


def _bounded(sources: np.ndarray, data: EventData) -> np.ndarray:
    """Return the nearest sources that the prior allows."""
    least = np.log(LEAST_MASS_FREQUENCY / data.nodes[0]), LOG_RATIOS[0], SPINS[0]
    return sources.clip(least, (np.log(_MOST_CHIRP_MASS), LOG_RATIOS[-1], SPINS[-1]))


@dataclass(frozen=True, eq=False)
class Ridge:
    """At each of `LOG_RATIOS`, the source that is most like a target, and the spread around it."""

    centres: np.ndarray  # (ratios, 3), sources
    spin_width: np.ndarray
    slope: np.ndarray  # of ln chirp mass with spin
    mass_width: np.ndarray  # in ln chirp mass, at a given spin
    misfit: (
        np.ndarray
    )  # the chi-squared of the centre, from the target and the priors on spin and mass

    @classmethod
    def towards(
        cls, data: EventData, target: np.ndarray, centres: np.ndarray, snr: np.ndarray
    ) -> Self:
        """Move the centres towards a position. Each gets the widths of an event with its `snr`."""
        for _ in range(_ITERATIONS):
            probes = (centres[:, None] + _PROBES).reshape(-1, 3)
            positions = data.positions(*data.aligned_waveforms(probes)).reshape(len(centres), 3, -1)
            residual, heavier, faster = snr[:, None] * (positions - target).swapaxes(0, 1)
            by_mass = (heavier - residual) / _PROBES[1, 0]
            by_spin = (faster - residual) / _PROBES[2, 2]

            # Least squares: the chirp mass at this spin, then the spin with the mass following it.
            mass_precision = np.vecdot(by_mass, by_mass) + _LONGEST_STEP**-2
            mass_step = -np.vecdot(by_mass, residual) / mass_precision
            slope = -np.vecdot(by_mass, by_spin) / mass_precision
            residual += mass_step[:, None] * by_mass
            by_spin += slope[:, None] * by_mass
            spin, spread = centres[:, 2], spin_spread(centres)
            spin_precision = np.vecdot(by_spin, by_spin) + spread**-2
            gradient = np.vecdot(by_spin, residual) + spin / spread**2
            spin_step = np.clip(spin - gradient / spin_precision, SPINS[0], SPINS[-1]) - spin
            mass_step = np.clip(mass_step + slope * spin_step, -_LONGEST_STEP, _LONGEST_STEP)
            steps = np.column_stack([mass_step, np.zeros_like(spin), spin_step])
            centres = _bounded(centres + steps, data)

        residual += spin_step[:, None] * by_spin
        misfit = np.vecdot(residual, residual) - 2 * (_log_prior(centres) - LOG_RATIOS)
        return cls(centres, spin_precision**-0.5, slope, mass_precision**-0.5, misfit)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return sources around the ridge, and the ln density of each, up to a constant."""
        fit = (1 + (self.misfit - self.misfit.min()) / _TAILS) ** (-(_TAILS + 1) / 2)
        at_ratios = np.exp(LOG_RATIOS) * self.spin_width * self.mass_width * fit
        between = at_ratios[1:] + at_ratios[:-1]
        cumulative = np.r_[0, np.cumsum(between)] / between.sum()
        quantiles = (np.arange(count) + 0.5) / count
        log_ratio = np.interp(quantiles, cumulative, LOG_RATIOS)
        ratio_density = between[cumulative.searchsorted(quantiles) - 1]

        along = *self.centres.T[::2], self.spin_width, self.slope, self.mass_width
        log_mchirp, spin, spin_width, slope, mass_width = (
            np.interp(log_ratio, LOG_RATIOS, values) for values in along
        )
        student = rng.standard_normal((2, count)) / np.sqrt(rng.chisquare(_TAILS, count) / _TAILS)
        spin_offset = spin_width * student[0]
        log_mchirp += slope * spin_offset + mass_width * student[1]
        log_student = -(_TAILS + 2) / 2 * np.log1p(np.sum(student**2, axis=0) / _TAILS)
        log_density = log_student + np.log(ratio_density / spin_width / mass_width)
        return np.column_stack([log_mchirp, log_ratio, spin + spin_offset]), log_density
