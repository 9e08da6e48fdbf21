"""The share of bursts found against their hrss, as tables and a plot."""

from typing import TYPE_CHECKING

import numpy as np

from hybridsearch.evaluation.efficiency import LEVELS, Efficiency
from hybridsearch.report.measurement import (
    Rows,
    as_text,
    measurement_notes,
    new_plot,
    rate_in_words,
    with_error,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def efficiency_table(measured: Efficiency) -> str:
    """Return all the tables and their notes, in Markdown."""
    return as_text(efficiency_tables(measured), efficiency_notes(measured))


def efficiency_tables(measured: Efficiency) -> dict[str, Rows]:
    """Return the tables by their titles."""
    return {
        "By threshold, with hrss per root Hz": _by_threshold(measured),
        f"By hrss, with false alarms at {rate_in_words(measured.quoted_far)}": _by_hrss(measured),
    }


def efficiency_notes(measured: Efficiency) -> list[str]:
    """Return paragraphs on the injections and the thresholds, and on any hrss that is unknown."""
    notes, quoted = measurement_notes(measured), measured.at(measured.quoted_far)
    if missing := [f"{level:.0%}" for name, level in LEVELS.items() if np.isnan(quoted[name][0])]:
        notes.append(
            f"The efficiency does not cross {' or '.join(missing)} within the hrss injected. "
            "Widen --hrss, unless the search never finds that share."
        )
    return notes


def _by_threshold(measured: Efficiency) -> Rows:
    columns = measured.at(measured.listed_rates)
    rows = [["False alarms", "stat", "Found", *(f"hrss at {each:.0%}" for each in LEVELS.values())]]
    for i, far in enumerate(columns["far"]):
        sizes = (with_error(columns[name][i], columns[f"{name}_error"][i]) for name in LEVELS)
        stat, found = columns["stat"][i], columns["found"][i]
        rows.append([rate_in_words(far), f"{stat:.2f}", f"{found:,.0f}", *sizes])
    return rows


def _by_hrss(measured: Efficiency) -> Rows:
    bins = measured.by_hrss(measured.quoted_far)
    rows = [["hrss", "Injected", "Found", "Efficiency"]]
    for i, injected in enumerate(bins["injected"]):
        edges = f"{bins['low'][i]:.1e} to {bins['high'][i]:.1e}"
        rows.append(
            [edges, f"{injected:,}", f"{bins['found'][i]:,.0f}", f"{bins['efficiency'][i]:.0%}"]
        )
    return rows


def plot_efficiency(measured: Efficiency, caption: bool = True) -> "Figure":
    """Plot the share found in each bin of hrss, and the hrss at 50% and 90%.

    Bars are 68% intervals. With `caption`, the notes stand below.
    """
    from hybridsearch.report.style import ACCENT

    figure, axes = new_plot(efficiency_notes(measured) if caption else [])
    far = measured.quoted_far
    bins, quoted = measured.by_hrss(far), measured.at(far)
    axes.plot(bins["hrss"], bins["efficiency"], "ko-", linewidth=1, markersize=4)
    axes.vlines(bins["hrss"], bins["lower"], bins["upper"], "black", linewidth=1)
    for (name, level), marker in zip(LEVELS.items(), "sD", strict=True):
        hrss, error = quoted[name][0], quoted[f"{name}_error"][0]
        if np.isfinite(hrss):
            label = f"{level:.0%} at {with_error(hrss, error)}"
            axes.errorbar(hrss, level, xerr=error, fmt=marker, color=ACCENT, zorder=3, label=label)
            axes.legend(frameon=False)
    axes.set(
        xscale="log",
        xlabel="hrss (strain per root Hz)",
        ylim=(-0.03, 1.03),
        ylabel="Share of bursts found",
        title=f"False alarms: {rate_in_words(far)}",
    )
    return figure
