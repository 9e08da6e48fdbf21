"""The share of detections that each template is expected to match best."""

import numpy as np
from scipy import ndimage
from tqdm import tqdm

from hybridsearch.bank.matches import InnerProduct, binary_floor, rounded
from hybridsearch.bank.regions import whole_range
from hybridsearch.bank.settings import BankSettings
from hybridsearch.physics.populations import binary_class
from hybridsearch.physics.waveforms import chirp_mass, effective_spin

TEMPERING = 2.0  # power of chirp mass by which light binaries are favoured over uniform masses
# Above the core, sources thin out as this power of the heavier mass. With the heavy population's
# share, it costs signals in the core about 0.2 in ln B, or 0.3% in SNR threshold.
TURNOVER = 12.0
HEAVY_SHARE = 0.16
_HEAVY_PEAK = 1.2  # the heavier mass at which that population peaks, over the core's greatest
_HEAVY_RISE, _HEAVY_FALL = 4.0, 1.5  # powers of the heavier mass, below and above that
_DRAWS_PER_TEMPLATE = 40
_DRAW_SLOPE = -1.5  # of the draws' masses, which puts most where the templates are
# Each class of light binaries has had 1 to 4% of the detections so far, against the rest's 94%.
_LIGHT_SHARE, _BBH_SHARE = 0.05, 0.85
_STEP = 2.0**-5  # of its size, to which a light template's share is rounded, for storage


def bank_prior(
    binaries: np.ndarray,
    settings: BankSettings,
    inner_product: InnerProduct,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the share of detections that each template matches best; they sum to about one.

    Each class that the bank has gets a fixed share, however many templates it needs.
    """
    classes, prior = binary_class(binaries[:, 0], binaries[:, 1]), np.empty(len(binaries))
    shares = {name: _BBH_SHARE if name == "bbh" else _LIGHT_SHARE for name in np.unique(classes)}
    for name, share in shares.items():
        rows, share = classes == name, share / sum(shares.values())
        if name != "bbh":
            weight = share * _smooth_prior(binaries[rows], 1.0, mass_ratio_power=2, spin_width=0.6)
            prior[rows] = rounded(weight, _STEP * binary_floor(weight))
        elif settings.imported or whole_range(settings).is_empty:
            prior[rows] = share * generic_prior(binaries[rows])
        else:
            prior[rows] = share * _drawn_prior(binaries[rows], settings, inner_product, rng)
    return prior


def generic_prior(binaries: np.ndarray) -> np.ndarray:
    """Return shares for black holes' templates in an unknown region, fitted to the default bank's.

    Per logarithm of chirp mass, detections rise as its cube up to 30 and fall likewise to a
    twentieth of that peak.
    """
    scaled = chirp_mass(binaries[:, 0], binaries[:, 1]) / 30
    density = np.minimum(scaled**3, np.maximum(scaled**-3, 0.05))
    return _smooth_prior(binaries, density, mass_ratio_power=4, spin_width=0.4)


def _drawn_prior(
    binaries: np.ndarray,
    settings: BankSettings,
    inner_product: InnerProduct,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return shares that sum to one, for templates that cover the settings' `whole_range`.

    Random binaries are weighed by the density of detections, and give their weight to their best
    template. Each template counts as one draw, so none has no share.
    """
    slope = -1 if settings.total_mass else _DRAW_SLOPE
    count = 10_000 + _DRAWS_PER_TEMPLATE * len(binaries)
    draws = np.vstack([binaries, whole_range(settings).draw(rng, count, slope)])
    templates, winners, horizons = inner_product.embed(binaries), [], []
    batches = np.array_split(draws, len(draws) // 4096 + 1)
    for batch in tqdm(batches, "Weighing the templates", leave=False, delay=2):
        amplitude, phase, _ = inner_product.waveforms(batch)
        winners.append(
            inner_product.best_match(inner_product.vectors(amplitude, phase), templates)[1]
        )
        horizons.append(inner_product.sigma(amplitude))

    mass1, mass2, spin1z, spin2z = draws.T
    drawn_per_log_mass = (mass1 * mass2) ** (slope + 1)
    base_weight = _spin_density(spin1z) * _spin_density(spin2z) / drawn_per_log_mass
    prior = np.zeros(len(binaries))
    for share, density in _populations(mass1, mass2, np.concatenate(horizons), settings):
        weight = base_weight * density
        prior += share * np.bincount(np.concatenate(winners), weight / weight.sum(), len(prior))
    prior = np.maximum(prior, prior[prior > 0].min())
    return prior / prior.sum()


def _populations(
    mass1: np.ndarray, mass2: np.ndarray, horizon: np.ndarray, settings: BankSettings
) -> list[tuple[float, np.ndarray]]:
    """Return each population's share, and its detections per logarithm of both masses.

    The main one is uniform in volume and, before tempering, in the masses of the core, above
    which it turns over. A bank with a tail has a heavy one too, which favours equal masses and
    falls slowly. Both are continuous. A range of total mass is uniform in the logarithms.
    """
    if settings.total_mass:
        return [(1.0, np.ones(len(mass1)))]
    sources = mass1 * mass2 * np.minimum(settings.max_mass / mass1, 1) ** TURNOVER
    main = sources * horizon**3 / chirp_mass(mass1, mass2) ** TEMPERING
    if settings.heaviest_component <= settings.max_mass:
        return [(1.0, main)]
    scaled = mass1 / (_HEAVY_PEAK * settings.max_mass)
    heavy = mass2 / mass1 * np.minimum(scaled**_HEAVY_RISE, scaled**-_HEAVY_FALL)
    return [(1 - HEAVY_SHARE, main), (HEAVY_SHARE, heavy)]


def _smooth_prior(
    binaries: np.ndarray, density: np.ndarray | float, mass_ratio_power: float, spin_width: float
) -> np.ndarray:
    """Return shares that sum to one, given the `density` of detections per log of chirp mass.

    Templates of about one chirp mass divide its share in proportion to a power of the symmetric
    mass ratio and to a Gaussian in effective spin.
    """
    mass1, mass2, spin1z, spin2z = binaries.T
    mchirp, chi_eff = chirp_mass(mass1, mass2), effective_spin(mass1, mass2, spin1z, spin2z)
    symmetric_ratio = mass1 * mass2 / (mass1 + mass2) ** 2
    weight = symmetric_ratio**mass_ratio_power * np.exp(-((chi_eff / spin_width) ** 2) / 2)
    bins = (np.log(mchirp / mchirp.min()) / 0.02).astype(int)
    rivals = ndimage.gaussian_filter1d(np.bincount(bins, weight), 5)[bins]  # within about 10%
    prior = density * weight / rivals
    return prior / prior.sum()


def _spin_density(spin: np.ndarray) -> np.ndarray:
    """Return the density of aligned spins: half uniform, half projected from isotropic ones."""
    return 1 - np.log(np.maximum(np.abs(spin), 0.02))
