"""Whitened strain as time-frequency pixels, whose power has a mean of one in Gaussian noise."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

BRIEF = 1 / 16  # s in the window of pixels that resolve time
BRIGHT = 5.0  # the power that one pixel of noise in 150 exceeds


def pixels(white: np.ndarray, size: int) -> np.ndarray:
    """Return the short-time Fourier transforms of strain with the shape (n, samples).

    The windows have `size` samples and overlap by half. The shape is (n, times, frequencies), and
    zero and the Nyquist frequency are left out.
    """
    frames = sliding_window_view(white, size, axis=1)[:, :: size // 2]
    return fft.rfft(frames * pixel_window(size))[..., 1:-1]


@functools.cache
def pixel_window(size: int) -> np.ndarray:
    """Return the window of `pixels`, whose squares add up to one."""
    return (np.sin(np.pi * (np.arange(size) + 0.5) / size) / np.sqrt(size / 2)).astype(np.float32)


def pixel_frequencies(power: np.ndarray, duration: float) -> np.ndarray:
    """Return the frequencies (Hz) along the last axis of pixels whose window lasts `duration`."""
    return np.arange(1, power.shape[-1] + 1) / duration
