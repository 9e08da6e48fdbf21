"""`Backend.coherent_sums` on the CPU, with sixteen entries of the dictionary at once."""

import numba
import numpy as np

from hybridsearch.backend.lanes import (
    LANES,
    Lanes,
    inline,
    kernel,
    largest,
    load,
    splat,
    store,
    where_above,
)

_ONE = np.float32(1)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def coherent_sums(
    table: np.ndarray,
    offsets: np.ndarray,
    sensitivity: np.ndarray,
    log_prior: np.ndarray,
    first: np.ndarray,
    others: np.ndarray,
    depth: np.float32,
) -> tuple[np.ndarray, np.ndarray]:
    """`others` has the shape (n, templates, detectors - 1, samples)."""
    log_b, best = np.empty(len(first)), np.zeros((len(first), 3), np.int64)
    scaled, total = np.empty(table.shape, np.float32), np.empty(LANES, np.float32)
    for n in range(len(first)):
        _rescale(table, sensitivity[n], scaled)
        a, b = first[n], others[n]
        own = log_prior[n].reshape(-1, 1) + (a.real**2 + a.imag**2) * np.float32(0.5)
        power = (b.real**2 + b.imag**2) * np.float32(0.5)
        most = np.zeros(len(a), np.float32)  # that the other detectors can add to a template
        for k, d in np.ndindex(b.shape[:2]):
            loudest = np.float32(0)
            for value in power[k, d]:
                loudest = max(loudest, value)
            most[k] += loudest
        # Start at the highest ceiling, so that the largest term is soon nearly known.
        best[n, 0], best[n, 1] = divmod((own + most.reshape(-1, 1)).argmax(), a.shape[1])
        peak = np.float32(-1e30)
        for reach in (np.float32(0), depth):  # once to find the largest, and once to sum
            peak = _terms(
                scaled, offsets, log_prior[n], a, b, own, power, most, peak, reach, total, best[n]
            )
        log_b[n] = peak + np.log(total.sum() + 1e-300)
    return log_b, best


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _rescale(table: np.ndarray, sensitivity: np.ndarray, scaled: np.ndarray) -> None:
    """The dictionary at these sensitivities, with responses of length 1 / sqrt(2)."""
    parts = 2 * len(sensitivity)
    factors, square = np.concatenate((sensitivity, sensitivity)), np.empty(LANES, np.float32)
    for row in range(len(table)):
        square[:] = 0
        for part in range(parts):
            for j in range(LANES):
                square[j] += (factors[part] * table[row, part, j]) ** 2
        for j in range(LANES):
            scaled[row, parts, j] = table[row, parts, j] * square[j] * np.sqrt(square[j])
            square[j] = np.sqrt(np.float32(0.5) / square[j])
        for part in range(parts):
            for j in range(LANES):
                scaled[row, part, j] = factors[part] * table[row, part, j] * square[j]


@kernel
def _terms(
    scaled: np.ndarray,
    offsets: np.ndarray,
    log_prior: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    own: np.ndarray,
    power: np.ndarray,
    most: np.ndarray,
    peak: np.float32,
    depth: np.float32,
    total: np.ndarray,
    best: np.ndarray,
) -> np.float32:
    """Return the largest exponent. If that is `peak`, leave in `total` the sum relative to it.

    `best` gives the template and time to start from, and gets those and the delay of any larger.
    """
    (templates, times), rows, partners = a.shape, len(scaled) // len(offsets), b.shape[1]
    k, t, sums = best[0], best[1], splat(0)
    for _ in range(a.size):
        for delay in range(len(offsets) if own[k, t] + most[k] > peak - depth else 0):
            ceiling = own[k, t] + power[k, 0, t + offsets[delay, 0]]
            if partners > 1:
                ceiling += power[k, 1, t + offsets[delay, 1]]
            for row in range(delay * rows, (delay + 1) * rows if ceiling > peak - depth else 0):
                at = row * scaled.shape[1]
                real, imag = _along(scaled, at, partners + 1, a[k, t])
                for d in range(partners):
                    more = _along(scaled, at + d + 1, partners + 1, b[k, d, t + offsets[delay, d]])
                    real, imag = real + more[0], imag + more[1]
                halves = real * real + imag * imag  # x²/2
                half, prior = largest(halves), log_prior[k]
                if prior + half < peak - depth:
                    continue
                if prior + half > peak:
                    peak, best[0], best[1], best[2] = prior + half, k, t, delay
                square = max(half + half, np.float32(9))
                weight = load(scaled, at + 2 * partners + 2) * splat(
                    _ONE / (square * square * np.sqrt(square))
                )
                sums = sums + weight * _exp(halves + splat(prior) - splat(peak))
        k, t = (k, t + 1) if t + 1 < times else ((k + 1) % templates, 0)
    store(total, 0, sums)
    return peak


@inline
def _along(scaled: np.ndarray, at: int, detectors: int, z: complex) -> tuple[Lanes, Lanes]:
    """z times the conjugates of one detector's responses."""
    a, b, c, d = load(scaled, at), load(scaled, at + detectors), splat(z.real), splat(z.imag)
    return a * c + b * d, a * d - b * c


@inline
def _exp(y: Lanes) -> Lanes:
    """The 64th power of a cubic, good to 0.02% for -6 < y <= 0."""
    x = where_above(y, splat(-40), y, splat(-40)) * splat(1 / 64)
    value = splat(1) + x * (splat(1) + x * (splat(1 / 2) + x * splat(1 / 6)))
    for _ in range(6):
        value = value * value
    return value
