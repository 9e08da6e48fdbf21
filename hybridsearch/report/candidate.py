"""One candidate in each detector: spectrogram, strain under the best template, and SNR."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from scipy import fft

from hybridsearch.conditioning.ramps import ramp
from hybridsearch.followup.snapshots import Snapshots
from hybridsearch.physics.band import Band
from hybridsearch.report.choice import Choice, chosen_row, kept_data
from hybridsearch.report.long_chirp import draw_gathered_snr, draw_inspirals
from hybridsearch.report.style import COLOURS, INK, NOISE_ENERGY, SITES, new_figure, tidy
from hybridsearch.significance.events import SearchResult

_TICKS = (10, 20, 50, 100, 200, 400)  # Hz
_FINER = 4  # samples drawn for each one stored


def plot_candidate(result: SearchResult, event: Choice = None) -> Figure:
    """Draw a candidate as the report does.

    `event` is a row of `result.events`, a name or a time; by default, the loudest.
    """
    return plot_snapshots(kept_data(result, chosen_row(result, event)), result.f_lower)


def plot_snapshots(snapshots: Snapshots, f_lower: float) -> Figure:
    """Plot one event's data. The time and band that are shown follow its template."""
    heights = (5, 4) if snapshots.is_burst.all() else (5, 4, 2.6)  # a burst has no SNR series
    figure = new_figure(11.5, 7 * sum(heights) / 11.6)
    above, middle, *below = figure.subplots(
        len(heights), len(snapshots), sharey="row", squeeze=False, height_ratios=heights
    )
    if snapshots.is_long:
        image = draw_inspirals(above, snapshots)
        draw_gathered_snr(middle, snapshots)
    else:
        image = _draw_mergers(above, middle, snapshots, f_lower)
    if below:
        _draw_snr_series(below[0], snapshots)

    for axes, name in zip(above, snapshots.detector.astype(str), strict=True):
        low, high = axes.get_ylim()
        axes.set(yscale="log", ylim=(low, high), title=f"{SITES[name]} ({name})")
        ticks = [f for f in _TICKS if low <= f <= high]
        axes.set_yticks(ticks, map(str, ticks))
        axes.yaxis.set_minor_locator(NullLocator())
    above[0].set_ylabel("Frequency (Hz)")
    figure.colorbar(image, ax=above, label="Normalised energy", pad=0.01, aspect=14)
    figure.align_ylabels()
    return figure


def _draw_mergers(
    above: Sequence[Axes], middle: Sequence[Axes], snapshots: Snapshots, f_lower: float
) -> QuadMesh:
    """Draw each detector's spectrogram and its strain under the template; return a spectrogram."""
    template, rate = snapshots.template.astype(float), snapshots.sample_rate
    f_upper = Band(f_lower, rate).f_upper
    times = snapshots.start[0] - snapshots.time[0] + np.arange(template.shape[1]) / rate
    lead = float(np.clip(-1.5 * times[_reaching(template**2, 0.1)], 0.2, 1.2))
    frequencies = fft.rfftfreq(template.shape[1], 1 / rate)
    top = frequencies[_reaching(np.abs(fft.rfft(template)) ** 2, 0.98)]
    rows = np.geomspace(f_lower, f_upper, 120)
    energies = [q_transform(strain, rate, rows, 3 + 14 * lead) for strain in snapshots.strain]
    tail = max(0.4 * lead, min(1.5 * times[_reaching(template**2, 0.9)], times[-1]))
    shown = (times > -lead - 0.01) & (times < tail + 0.01)
    brightest = max(NOISE_ENERGY, *(energy[:, shown].max() for energy in energies))

    window = {"xlim": (-lead, tail)}
    label = "Reconstruction" if snapshots.is_burst.all() else "Best template"
    fine = times[0] + np.arange(_FINER * len(times)) / (_FINER * rate)
    seen = np.repeat(shown, _FINER)
    for i, name in enumerate(snapshots.detector.astype(str)):
        energy = energies[i][:, shown]
        image = above[i].pcolormesh(times[shown], rows, energy, vmin=0, vmax=brightest)
        above[i].set(ylim=(f_lower, f_upper), **window)

        strain, fitted = _low_passed(np.array([snapshots.strain[i], template[i]]), rate, top)
        middle[i].plot(fine[seen], strain[seen], color=COLOURS[name], linewidth=1.1, label="Data")
        middle[i].plot(fine[seen], fitted[seen], color=INK, linewidth=1.1, label=label)
        middle[i].legend(loc="upper left", ncols=2, frameon=False, borderaxespad=0.1)
        tidy(middle[i], xlabel=f"Seconds from GPS {snapshots.time[i]:.3f}", **window)
    middle[0].set_ylabel(f"Whitened strain\nbelow {top:.0f} Hz")
    middle[0].set_ylim(np.abs(middle[0].get_ylim()).max() * np.array([-1, 1.25]))
    return image


def _draw_snr_series(panels: Sequence[Axes], snapshots: Snapshots) -> None:
    lags = np.arange(-snapshots.reach, snapshots.reach + 1) * 1000 / snapshots.sample_rate
    for i, (axes, name) in enumerate(zip(panels, snapshots.detector.astype(str), strict=True)):
        snr, peak = np.abs(snapshots.snr[i]), snapshots.peak[i]
        axes.plot(lags, snr, color=COLOURS[name], linewidth=1.3)
        axes.plot(lags[peak], snr[peak], "o", color=INK, markersize=4)
        tidy(axes, xlim=(-100, 100), xlabel="Shift of the template (ms)")
    panels[0].set(ylabel="SNR", ylim=(0, 1.12 * np.abs(snapshots.snr).max()))


def q_transform(white: np.ndarray, rate: int, frequencies: np.ndarray, q: float) -> np.ndarray:
    """Return the energy in sine-Gaussians, shape (frequencies, samples), which is 1 in noise."""
    size = 2 * len(white)
    tiles = np.exp(-((q / 2 * (fft.rfftfreq(size, 1 / rate) / frequencies[:, None] - 1)) ** 2))
    tiles *= np.sqrt(size) / np.linalg.norm(tiles, axis=1, keepdims=True)
    return np.abs(fft.ifft(fft.rfft(white.astype(float), size) * tiles, size)[:, : len(white)]) ** 2


def _reaching(power: np.ndarray, share: float) -> int:
    """Return the column by which all the rows together have a share of their power."""
    total = np.cumsum(power.sum(axis=0))
    return int(np.searchsorted(total, share * total[-1]))


def _low_passed(white: np.ndarray, rate: int, top: float) -> np.ndarray:
    """Return rows sampled more finely, in units of the noise that is left below `top` Hz."""
    passed = ramp(-fft.rfftfreq(white.shape[1], 1 / rate), -1.2 * top, -top)
    spectra = fft.rfft(white.astype(float)) * passed / np.sqrt(np.mean(passed**2))
    return _FINER * fft.irfft(spectra, _FINER * white.shape[1])
