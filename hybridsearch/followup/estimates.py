"""A source's masses, spin and distance, as medians and 90% intervals of their posterior.

`masses.py` and `distance.py` state the priors. The two are sampled separately, since the masses
hardly affect how a signal differs between the detectors.
"""

from collections.abc import Sequence

import numpy as np

from hybridsearch.filtering.stream import Stream
from hybridsearch.followup.distance import sample_distances
from hybridsearch.followup.likelihood import EventData
from hybridsearch.followup.masses import Samples, error_variance, sample_masses
from hybridsearch.followup.waveform_table import component_masses
from hybridsearch.physics.cosmology import redshift_at
from hybridsearch.physics.neutron_stars import MAX_STAR_MASS
from hybridsearch.physics.waveforms import chirp_mass, effective_spin

_OF_THE_SIGNAL = ("mchirp", "mtotal", "mass_ratio", "chi_eff")  # masses in the detector frame
_OF_THE_SOURCE = ("distance", "mchirp_source", "mass1_source", "mass2_source")
QUANTITIES = (*_OF_THE_SIGNAL, *_OF_THE_SOURCE)
LEVELS = {"": 0.5, "_low": 0.05, "_high": 0.95}  # the quantiles, by their columns' endings
_CLASSES = ("bns_fraction", "nsbh_fraction")  # of the posterior, with two neutron stars and one
ESTIMATES = (*(name + ending for name in QUANTITIES for ending in LEVELS), *_CLASSES)

_MARGINAL = 42.0  # eta0 times SNR of a typical event in noise, which gets one batch of samples
_BATCH, _MOST_BATCHES = 500, 8  # whole batches, so that rounding errors seldom change the draw


def estimate(
    streams: Sequence[Stream],
    network: tuple[str, ...],
    template: int,
    samples: np.ndarray,
    eta0: float,
) -> np.ndarray:
    """Return the `ESTIMATES` for an event whose template peaks at `samples`, one in each stream.

    Those that need a distance are NaN if the scale of any detector's strain was guessed.
    """
    data = EventData.of(streams, template, samples)
    start = _as_source(streams[0].filters.part.binaries[template])
    power, sigma = data.power(data.amplitude[None], np.zeros_like(data.amplitude)[None])
    snr = np.sqrt(max(power.item(), 1))
    count = _BATCH * int(np.clip(round((eta0 * snr / _MARGINAL) ** 2), 1, _MOST_BATCHES))
    rng = np.random.default_rng(template)

    masses = sample_masses(data, start, snr, count, rng)
    if not all(stream.data.calibrated for stream in streams):
        return _summary(masses, np.full(count, np.nan))
    variance = masses.weight @ error_variance(snr, masses.sources[:, 1])
    distances = sample_distances(data, network, variance, count * 2 ** (len(network) - 1), rng)
    of_template = _quantiles(*distances, rng.random(count))
    return _summary(masses, of_template * masses.reach / (sigma.item() / snr))


def _as_source(binary: np.ndarray) -> np.ndarray:
    """Return the ln chirp mass, ln mass ratio and effective spin of a row of a bank."""
    masses = binary[:2]
    log_ratio = np.log(masses.min() / masses.max())
    return np.array([np.log(chirp_mass(*masses)), log_ratio, effective_spin(*binary)])


def _summary(masses: Samples, distance: np.ndarray) -> np.ndarray:
    """Return the `ESTIMATES`, from samples that each have a distance."""
    log_mchirp, log_ratio, spin = masses.sources.T
    mchirp, ratio = np.exp(log_mchirp), np.exp(log_ratio)
    components, stretch = component_masses(mchirp, ratio), 1 + redshift_at(distance)
    of_the_signal = mchirp, components.sum(axis=0), ratio, spin
    of_the_source = distance, mchirp / stretch, *components / stretch
    levels = np.array(list(LEVELS.values()))
    intervals = [_quantiles(each, masses.weight, levels) for each in of_the_signal + of_the_source]

    stars = np.sum(components / stretch < MAX_STAR_MASS, axis=0)
    classes = np.bincount(stars, masses.weight, minlength=3)[[2, 1]]
    return np.concatenate([*intervals, np.where(np.isnan(distance[0]), np.nan, classes)])


def _quantiles(values: np.ndarray, weight: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the weighted quantiles at `levels`."""
    order = np.argsort(values)
    cumulative = np.cumsum(weight[order]) - weight[order] / 2
    return np.interp(levels, cumulative / weight.sum(), values[order])
