"""The share of detections that each template is expected to match best."""

import numpy as np
from scipy import ndimage
from tqdm import tqdm

from hybridsearch.bank.matches import Metric
from hybridsearch.bank.regions import Region
from hybridsearch.physics.waveforms import chirp_mass

TAIL_SHARE = 0.1  # costs the core 0.2% in SNR threshold
TEMPERING = 1.5  # power of chirp mass by which light binaries are favoured over uniform masses
_DRAWS_PER_TEMPLATE = 40


def template_prior(
    binaries: np.ndarray, regions: list[Region], metric: Metric, rng: np.random.Generator
) -> np.ndarray:
    """Shares that sum to one.

    The core's sources are uniform in volume and, before tempering, in mass. Other regions'
    detections are uniform in log mass. Each template counts as one draw, so none has no share.
    """
    templates = metric.embed(binaries)
    prior = np.zeros(len(binaries))
    for region, share in zip(regions, (1 - TAIL_SHARE, TAIL_SHARE), strict=False):
        own = binaries[(binaries[:, 0] >= region.lightest) & (binaries[:, 0] <= region.heaviest)]
        draws = np.vstack([own, region.draw(rng, 10_000 + _DRAWS_PER_TEMPLATE * len(own), -1)])
        total = np.zeros(len(binaries))
        batches = np.array_split(draws, len(draws) // 4096 + 1)
        for batch in tqdm(batches, f"Weighing the {region.name}", leave=False, delay=2):
            amplitude, phase, _ = metric.waveforms(batch)
            mass1, mass2, spin1z, spin2z = batch.T
            weight = _spin_density(spin1z) * _spin_density(spin2z)
            if region.name == "core":
                volume = metric.sigma(amplitude) ** 3
                weight *= mass1 * mass2 * volume / chirp_mass(mass1, mass2) ** TEMPERING
            _, winners = metric.best_match(metric.vectors(amplitude, phase), templates)
            total += np.bincount(winners, weight, len(binaries))
        prior += share * total / total.sum()
    prior = np.maximum(prior, prior[prior > 0].min())
    return prior / prior.sum()


def smooth_prior(binaries: np.ndarray) -> np.ndarray:
    """Shares for templates that cover an unknown region, fitted to those of the default bank.

    Per logarithm of chirp mass, detections rise as its cube up to 30 and fall likewise to a
    twentieth of that peak. Templates of about one chirp mass divide its share in proportion to
    the fourth power of the symmetric mass ratio and a Gaussian in effective spin.
    """
    mass1, mass2, spin1z, spin2z = binaries.T
    total, scaled = mass1 + mass2, chirp_mass(mass1, mass2) / 30
    effective_spin = (mass1 * spin1z + mass2 * spin2z) / total
    weight = (mass1 * mass2 / total**2) ** 4 * np.exp(-((effective_spin / 0.4) ** 2) / 2)
    bins = (np.log(scaled / scaled.min()) / 0.02).astype(int)
    rivals = ndimage.gaussian_filter1d(np.bincount(bins, weight), 5)[bins]  # within about 10%
    prior = np.minimum(scaled**3, np.maximum(scaled**-3, 0.05)) * weight / rivals
    return prior / prior.sum()


def _spin_density(spin: np.ndarray) -> np.ndarray:
    """Half aligned and uniform, half the projection of isotropic spins of uniform size."""
    return 1 - np.log(np.maximum(np.abs(spin), 0.02))
