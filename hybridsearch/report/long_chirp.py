"""The panels that show a long chirp, whose every cycle is far below the noise."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.ticker import NullLocator
from scipy import fft

from hybridsearch.followup.snapshots import INSPIRAL_RATE, INSPIRAL_STEP, Snapshots
from hybridsearch.report.style import COLOURS, INK, MUTED, NOISE_ENERGY, tidy

_ROWS, _COLUMNS = 240, 512  # of a spectrogram, about one for each pixel
_HIGHEST = 250.0  # Hz, of a spectrogram
_WIDTH = 1.2  # of a chirplet's band, over the square root of the rate at which its frequency rises
_MOST_WIDTH = 0.12  # the same over its frequency
_BESIDE = 1.15  # the factor in frequency by which the lines lie off the track, to leave it in view
_UNSEEN = 0.02  # the share of SNR² that may come before the times that are shown
_LAST = 0.01  # s before merger, at which the logarithmic axis of time ends


def draw_inspirals(panels: Sequence[Axes], snapshots: Snapshots) -> QuadMesh:
    """Draw each detector's spectrogram, with lines beside the template's track; return one."""
    times = snapshots.inspiral_times
    lead = min(_lead(snapshots), -times[0, 0])
    at_first = snapshots.track_frequency[0, np.argmax(snapshots.track_time[0] > -lead)]
    rows = np.geomspace(at_first / _BESIDE**2, _HIGHEST, _ROWS)
    shown = np.flatnonzero(times[0] >= -lead)
    columns = shown[:: max(len(shown) // _COLUMNS, 1)]  # the first sample of each

    energies = []
    for i, inspiral in enumerate(snapshots.inspiral):
        frequency, time = snapshots.track_frequency[i], snapshots.track_time[i]
        slowness = np.interp(rows, frequency, np.gradient(time, frequency))
        energy = chirplet_transform(inspiral * INSPIRAL_STEP, INSPIRAL_RATE, rows, slowness)
        energies.append(np.maximum.reduceat(energy, columns, axis=1))

    brightest = max(NOISE_ENERGY, np.quantile(energies, 0.9995))
    for i, axes in enumerate(panels):
        image = axes.pcolormesh(times[i, columns], rows, energies[i], vmin=0, vmax=brightest)
        for factor in (_BESIDE, 1 / _BESIDE):
            beside = snapshots.track_time[i], factor * snapshots.track_frequency[i]
            axes.plot(*beside, ":", color="w", linewidth=0.8)
        axes.set(xlim=(-lead, times[i, -1]), ylim=rows[[0, -1]])
        axes.set_xlabel(f"Seconds from GPS {snapshots.time[i]:.3f}")
    return image


def draw_gathered_snr(panels: Sequence[Axes], snapshots: Snapshots) -> None:
    """Draw each detector's SNR as it builds up along the track, and what a signal would give."""
    lead = 2 * _lead(snapshots)
    ticks = [tick for tick in (100, 10, 1, 0.1, 0.01) if tick < lead]
    for i, (axes, name) in enumerate(zip(panels, snapshots.detector.astype(str), strict=True)):
        before_merger = -np.maximum.accumulate(snapshots.track_time[i]).clip(max=-_LAST / 2)
        measured, share = gathered_snr(snapshots, i), gathered_share(snapshots, i)
        expected, scatter = measured[-1] * share, 2 * np.sqrt(share * (1 - share))
        band = expected - scatter, expected + scatter
        axes.plot(before_merger, measured, color=COLOURS[name], linewidth=1.5, label="Data")
        axes.plot(before_merger, expected, color=INK, linewidth=1, label="Best template")
        axes.fill_between(before_merger, *band, color=MUTED, alpha=0.3, lw=0, label=r"$\pm2\sigma$")
        tidy(axes, xscale="log", xlim=(lead, _LAST), xlabel="Seconds before merger")
        axes.set_xticks(ticks, map(str, ticks))
        axes.xaxis.set_minor_locator(NullLocator())
    panels[0].legend(loc="upper left", frameon=False, borderaxespad=0.1)
    panels[0].set_ylabel("SNR gathered")


def gathered_snr(snapshots: Snapshots, i: int) -> np.ndarray:
    """Return the part of row `i`'s SNR that comes from below each frequency of its track.

    The spectrum of the SNR series is the matched filter's integrand, and sums to the peak.
    """
    from_peak = np.roll(snapshots.snr[i], -snapshots.peak[i])
    integrand = fft.fft(from_peak, norm="forward") * np.exp(-1j * np.angle(from_peak[0]))
    tops = (np.arange(len(integrand)) + 0.5) * snapshots.sample_rate / len(integrand)  # of the bins
    return np.interp(snapshots.track_frequency[i], tops, np.cumsum(integrand.real))


def gathered_share(snapshots: Snapshots, i: int) -> np.ndarray:
    """Return the share of a signal's SNR in row `i` from below each frequency of its track."""
    share = snapshots.track_share[i].astype(float)
    return (np.cumsum(share) - share / 2) / share.sum()


def chirplet_transform(
    white: np.ndarray, rate: int, frequencies: np.ndarray, slowness: np.ndarray
) -> np.ndarray:
    """Return the energy in chirplets, shape (frequencies, samples), which is 1 in noise.

    A chirplet is a sine-Gaussian whose frequency rises, by 1 Hz in `slowness` seconds. It stays on
    a track for longer than one of a fixed frequency can, and so gathers more of its energy.
    """
    size = fft.next_fast_len(len(white) + 4 * rate)  # padded, so that no chirplet wraps round
    offsets = fft.rfftfreq(size, 1 / rate) - frequencies[:, None]
    widths = np.maximum(slowness / _WIDTH**2, (_MOST_WIDTH * frequencies) ** -2) ** -0.5
    tiles = np.exp(offsets**2 * (1j * np.pi * slowness - (2 * widths) ** -2)[:, None])
    tiles *= np.sqrt(size) / np.linalg.norm(tiles, axis=1, keepdims=True)
    return np.abs(fft.ifft(fft.rfft(white, size) * tiles, size)[:, : len(white)]) ** 2


def _lead(snapshots: Snapshots) -> float:
    """Return the seconds before merger from which the template has nearly all its SNR."""
    first = np.searchsorted(gathered_share(snapshots, 0), _UNSEEN)
    return max(-float(snapshots.track_time[0, first]), 1.0)
