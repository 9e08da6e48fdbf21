"""The coherent Bayes factor: a sum over templates, arrival times and the sky dictionary.

B = sum_k p_k sum_t sum_j w_j |s u_j|³ g(x_ktj), where s holds the detectors' sensitivities, x is
the length of z along s u_j, and g(x) = exp(x²/2) / x⁵ is the integral over phase and distance.
"""

import numba
import numpy as np

from hybridsearch.coincidence.sky import Sky

_DEPTH = 6.0  # terms that cannot come within e^-6 of the largest are skipped


def log_bayes_factor(
    sky: Sky, log_prior: np.ndarray, first: np.ndarray, second: np.ndarray, sensitivity: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """ln B of n candidates, and the template and two samples, shape (n, 3), that add most to it.

    Parameters
    ----------
    log_prior
        (n, templates).
    first, second
        Complex SNR, (n, templates, samples), about the same time; `second` has `sky.reach` more
        samples at each end.
    sensitivity
        (n, 2), against the bank's noise.
    """
    own, other = np.abs(sky.response[..., 0]) ** 2, np.abs(sky.response[..., 1]) ** 2
    cross = sky.response[..., 0].conj() * sky.response[..., 1]
    table = np.array([own, other, 2 * cross.real, -2 * cross.imag, sky.weight], np.float32)
    log_b, best = np.empty(len(first)), np.zeros((len(first), 3), np.int64)
    _sum(table, log_prior, first, second, sensitivity, log_b, best)
    return log_b, best


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _sum(
    table: np.ndarray,
    log_prior: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    sensitivity: np.ndarray,
    log_b: np.ndarray,
    best: np.ndarray,
) -> None:
    delays, scaled = table.shape[1], np.empty_like(table)
    templates, times = first.shape[1:]
    halves, power_b = np.empty(table.shape[2], np.float32), np.empty(second.shape[1:], np.float32)
    own = np.empty((templates, times))  # the first detector's part of a term, with the prior
    ceiling = np.empty_like(own)  # the most that any term at this template and time can be
    for n in range(len(first)):
        _rescale(table, sensitivity[n, 0], sensitivity[n, 1], scaled)
        a, b = first[n], second[n]
        for k in range(templates):
            for t in range(b.shape[1]):
                power_b[k, t] = (b[k, t].real ** 2 + b[k, t].imag ** 2) * np.float32(0.5)
            for t in range(times):
                own[k, t] = log_prior[n, k] + (a[k, t].real ** 2 + a[k, t].imag ** 2) / 2
                loudest = np.float32(0)
                for d in range(delays):
                    loudest = max(loudest, power_b[k, t + d])
                ceiling[k, t] = own[k, t] + loudest

        # Start at the highest ceiling, so that `peak` is soon near its final value.
        peak, total = -1e30, 0.0
        k, t = divmod(ceiling.argmax(), times)
        for _ in range(ceiling.size):
            for d in range(delays if ceiling[k, t] >= peak - _DEPTH else 0):
                if own[k, t] + power_b[k, t + d] < peak - _DEPTH:
                    continue
                half = _exponents(scaled, d, a[k, t], b[k, t + d], halves)
                term = log_prior[n, k] + half
                if term < peak - _DEPTH:
                    continue
                if term > peak:
                    total *= np.exp(max(peak - term, -700.0))
                    peak = term
                    best[n, 0], best[n, 1], best[n, 2] = k, t, t + d
                square = max(2 * half, np.float32(9))
                share = _share(scaled[4, d], halves, half) * np.exp(np.float32(term - peak))
                total += share / (square * square * np.sqrt(square))
            k, t = (k, t + 1) if t + 1 < times else ((k + 1) % templates, 0)
        log_b[n] = peak + np.log(total + 1e-300)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _rescale(table: np.ndarray, first: float, second: float, scaled: np.ndarray) -> None:
    """The dictionary at these sensitivities: x²/2 as a quadratic form, and weights."""
    a, b, ab = np.float32(first**2), np.float32(second**2), np.float32(first * second)
    for d in range(table.shape[1]):
        for j in range(table.shape[2]):
            square = a * table[0, d, j] + b * table[1, d, j]
            half = np.float32(0.5) / square
            scaled[0, d, j], scaled[1, d, j] = a * half * table[0, d, j], b * half * table[1, d, j]
            scaled[2, d, j], scaled[3, d, j] = (
                ab * half * table[2, d, j],
                ab * half * table[3, d, j],
            )
            scaled[4, d, j] = table[4, d, j] * square * np.sqrt(square)


@numba.njit(cache=True, fastmath=True, inline="always")
def _exponents(
    scaled: np.ndarray, d: int, a: complex, b: complex, halves: np.ndarray
) -> np.float32:
    """Fill `halves` with x²/2 of the entries at one delay, and return the largest."""
    aa, bb = a.real * a.real + a.imag * a.imag, b.real * b.real + b.imag * b.imag
    ab = a * b.conjugate()
    largest = np.float32(0)
    for j in range(len(halves)):
        halves[j] = (
            scaled[0, d, j] * aa
            + scaled[1, d, j] * bb
            + scaled[2, d, j] * ab.real
            + scaled[3, d, j] * ab.imag
        )
    for j in range(len(halves)):
        largest = max(largest, halves[j])
    return largest


@numba.njit(cache=True, fastmath=True, inline="always")
def _share(weights: np.ndarray, halves: np.ndarray, largest: np.float32) -> np.float32:
    """The weighted sum of exp(x²/2), relative to the largest."""
    share = np.float32(0)
    for j in range(len(halves)):
        # exp(y) as (1 + y/256)^256, which unlike exp compiles to vector instructions
        value = max(np.float32(1) + (halves[j] - largest) * np.float32(1 / 256), np.float32(0.8))
        for _ in range(8):
            value *= value
        share += weights[j] * value
    return share
