"""Volume-time by threshold, by mass and by pipeline, as tables and plots."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from hybridsearch.evaluation.volume_time import VolumeTime
from hybridsearch.report.measurement import (
    UNKNOWN,
    Rows,
    as_text,
    literal,
    measurement_notes,
    new_plot,
    rate_in_words,
    with_error,
)
from hybridsearch.significance.catalog import P_ASTRO
from hybridsearch.significance.far import MONTH

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OURS, _BY_P_ASTRO = "This search", f"p_astro > {P_ASTRO}"
_VT = "VT (Gpc³ yr)"


def volume_time_table(measured: VolumeTime) -> str:
    """Return all the tables and their notes, in Markdown."""
    return as_text(volume_time_tables(measured), volume_time_notes(measured))


def volume_time_tables(measured: VolumeTime) -> dict[str, Rows]:
    """Return the tables by their titles."""
    bins = measured.mass_bins
    each = ", with the VT for mergers in each bin alone" * bool(np.isfinite(bins.share).all())
    tables = {
        "By threshold": _by_threshold(measured),
        f"By heavier mass in the {bins.frame} frame{each}": _by_mass(measured),
    }
    if measured.pipelines:
        tables["By pipeline, for the same injections"] = _by_pipeline(measured)
    return {title: _without_unknown_columns(rows) for title, rows in tables.items()}


def volume_time_notes(measured: VolumeTime) -> list[str]:
    """Return paragraphs on the injections and the thresholds."""
    notes = measurement_notes(measured)
    if measured.pipelines:
        notes.append(
            "The other pipelines' results are the file's, from the run's real data and their own "
            "choice of detectors and vetoes."
        )
    return notes


def _by_threshold(measured: VolumeTime) -> Rows:
    """Return rows for the lowest rate that is measured, round ones above it, and p_astro."""
    measures = {rate_in_words(far): measured.at(far) for far in measured.listed_rates}
    if _has_p_astro(measured):
        measures[_BY_P_ASTRO] = measured.at_p_astro()
    rows = [["False alarms", "stat", "Found", _VT, "Distance (Mpc)"]]
    for name, row in measures.items():
        stat = f"{row['stat'][0]:.2f}" if "stat" in row else UNKNOWN
        distance = f"{row['distance'][0]:,.0f} ± {row['distance_error'][0]:,.0f}"
        rows.append([name, stat, *_cells(row), distance if row["vt"][0] > 0 else UNKNOWN])
    return rows


def _by_mass(measured: VolumeTime) -> Rows:
    at_rate, at_p_astro = measured.by_mass(measured.quoted_far), measured.by_mass()
    rows = [["Mass", "Injected", *_headings(measured)]]
    for i, name in enumerate(_bin_names(at_rate)):
        injected = f"{at_rate['injected'][i]:,}"
        rows.append([name, injected, *_cells(at_rate, i), *_cells(at_p_astro, i)])
    return rows


def _by_pipeline(measured: VolumeTime) -> Rows:
    rows = [["Pipeline", *_headings(measured)]]
    for name in (None, *measured.pipelines):
        at_rate, at_p_astro = measured.at(measured.quoted_far, name), measured.at_p_astro(name)
        rows.append([name or _OURS, *_cells(at_rate), *_cells(at_p_astro)])
    return rows


def _headings(measured: VolumeTime) -> list[str]:
    return [f"Found at {rate_in_words(measured.quoted_far)}", _VT, f"At {_BY_P_ASTRO}", _VT]


def _cells(measures: Mapping[str, np.ndarray], row: int = 0) -> list[str]:
    """Return the number found and the volume-time. With none found there is no estimate."""
    found, vt, error = (measures[name][row] for name in ("found", "vt", "vt_error"))
    return [
        f"{found:,.0f}" if np.isfinite(found) else UNKNOWN,
        with_error(vt, error),
    ]


def _without_unknown_columns(rows: Rows) -> Rows:
    columns = [column for column in zip(*rows, strict=True) if set(column[1:]) != {UNKNOWN}]
    return [list(row) for row in zip(*columns, strict=True)]


def _has_p_astro(measured: VolumeTime) -> bool:
    return bool(np.isfinite(measured.at_p_astro()["found"][0]))


def _bin_names(by_mass: Mapping[str, np.ndarray]) -> list[str]:
    edges = zip(by_mass["low"], by_mass["high"], strict=True)
    return [_bin_name(low, high) for low, high in edges]


def _bin_name(low: float, high: float) -> str:
    if low == 0:
        return f"Under {high:g}"
    return f"{low:g}-{high:g}" if high < np.inf else f"Over {low:g}"


def plot_volume_time(measured: VolumeTime, caption: bool = True) -> "Figure":
    """Plot it against the false-alarm rate, or the number found if there are no volumes.

    The band is one standard error. With `caption`, the notes stand below.
    """
    from matplotlib.ticker import LogLocator

    figure, axes = new_plot(volume_time_notes(measured) if caption else [])
    curve, name = measured.curve, "vt" if measured.has_volumes else "found"
    rates = curve["far"] * MONTH
    axes.plot(rates, curve[name], "k", linewidth=2, label=_OURS, zorder=3)
    band = curve["vt"] - curve["vt_error"], curve["vt"] + curve["vt_error"]
    axes.fill_between(rates, *band, color="black", alpha=0.15, linewidth=0)
    for pipeline in measured.pipelines:
        axes.plot(rates, measured.at(curve["far"], pipeline)[name], label=literal(pipeline))
    if _has_p_astro(measured):
        label = f"{_OURS}, {_BY_P_ASTRO}"
        axes.axhline(measured.at_p_astro()[name][0], color="black", linestyle=":", label=label)
    ylabel = "Volume-time (Gpc³ yr)" if measured.has_volumes else "Injections found"
    axes.set(xscale="log", xlabel="False alarms a month", ylabel=ylabel, ylim=(0, None))
    if rates[-1] < 300 * rates[0]:  # too few powers of ten to label the axis by them alone
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter("")
    if measured.pipelines or _has_p_astro(measured):
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return figure


def plot_by_mass(measured: VolumeTime, caption: bool = True) -> "Figure":
    """Plot the volume-time of each bin of mass, or the share found if that is unknown."""
    figure, axes = new_plot(volume_time_notes(measured) if caption else [])
    far, names = measured.quoted_far, (None, *measured.pipelines)
    ours = measured.by_mass(far)
    is_sized, places = bool(np.any(ours["vt"] > 0)), np.arange(len(ours["vt"]))
    for offset, name in enumerate(names):
        bins = measured.by_mass(far, name)
        if is_sized:
            value, error = np.where(bins["vt"] > 0, bins["vt"], np.nan), bins["vt_error"]
        else:
            value, error = bins["found"] / bins["injected"], None
        shift = 0.6 * (offset - (len(names) - 1) / 2) / len(names)
        colour, label = (f"C{offset - 1}", literal(name)) if name else ("black", _OURS)
        axes.errorbar(places + shift, value, error, fmt="o", color=colour, label=label)
    axes.set_xticks(places, _bin_names(ours))
    axes.set(
        xlim=(-0.5, len(places) - 0.5),
        xlabel=f"Heavier mass in the {measured.mass_bins.frame} frame (solar masses)",
        title=f"False alarms: {rate_in_words(far)}",
    )
    if is_sized:
        axes.set_yscale("log", nonpositive="clip")
        axes.set_ylabel("Volume-time (Gpc³ yr)")
    else:
        axes.set(ylim=(-0.03, 1.03), ylabel="Share of injections found")
    if measured.pipelines:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return figure
