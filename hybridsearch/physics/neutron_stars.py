"""What sets a neutron star apart from a black hole: its mass, its spin and its tides."""

import numpy as np

from hybridsearch.physics.detectors import SPEED_OF_LIGHT
from hybridsearch.physics.waveforms import SOLAR_MASS_TIME

MIN_STAR_MASS, MAX_STAR_MASS = 1.0, 3.0  # solar masses; a heavier body is a black hole
MAX_STAR_SPIN = 0.05  # that of the fastest pulsar in a Galactic binary that will merge
# For two neutron stars. With a black hole, tides change little and higher modes matter more.
TIDAL_MODEL: dict[str, str] = {"approximant": "IMRPhenomPv2_NRTidalv2", "mode_array": ""}
_RADIUS = 12e3  # m, at every mass


def deformability(mass: np.ndarray) -> np.ndarray:
    """Return the tidal deformability at a source-frame mass: 355 at 1.4 solar masses.

    This is Lambda = 0.0093 (G M / R c²)^-6 of De et al. (arXiv:1804.08583), which was fitted from
    1.1 to 1.6 solar masses.
    """
    compactness = mass * SOLAR_MASS_TIME * SPEED_OF_LIGHT / _RADIUS
    return 0.0093 * compactness**-6


def tides(mass1: np.ndarray, mass2: np.ndarray) -> dict[str, np.ndarray]:
    """Return the columns that `TIDAL_MODEL` needs for two neutron stars."""
    return {"lambda1": deformability(mass1), "lambda2": deformability(mass2)}
