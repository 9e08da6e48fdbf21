"""The ranking statistic eta0, on the scale of a network SNR."""

import numpy as np

FLOOR = 6.05  # thousands of noise events a month exceed this in O3
_OFFSET = 30.0  # puts eta0 near the network SNR for a heavy binary in O3
_MOST_BONUS = 6.0  # by which the prior and the volume can lift eta0² above the summed SNR²
# One detector alone cannot tell a merger from a glitch that looks like one, however loud. So
# eta0 stops rising a little above the reach of Gaussian noise, unless a second detector agrees.
_UNCONFIRMED = 8.0
_CHANCE_POWER = 9.0  # SNR² that noise in the second detector seldom exceeds
_CONFIRMATION = 4.0  # eta0² allowed for each unit of SNR² beyond that


def coherent_snr(log_bayes: np.ndarray) -> np.ndarray:
    """ln B on the scale of eta0, which never exceeds it."""
    return np.sqrt(np.maximum(2 * log_bayes + _OFFSET, 0))


def eta0(log_bayes: np.ndarray, snr: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """From ln B and each detector's SNR and the share of it that counts, shape (n, detectors)."""
    power = snr.astype(float) ** 2
    trusted = power * trust
    # Beside a very loud merger, the short transforms behind B see echoes that the longer ones
    # behind `snr` do not.
    square = np.minimum(coherent_snr(log_bayes) ** 2, power.sum(axis=1) + _MOST_BONUS)
    square *= trusted.sum(axis=1) / power.sum(axis=1)
    second = np.sort(trusted, axis=1)[:, -2]
    limit = _UNCONFIRMED**2 + _CONFIRMATION * np.maximum(second - _CHANCE_POWER, 0)
    return np.sqrt(np.minimum(square, limit) + np.log1p(np.maximum(square - limit, 0)))
