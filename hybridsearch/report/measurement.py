"""What the tables and plots of a volume-time and of an efficiency share."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from hybridsearch.evaluation.measurement import ROUND_RATES, Measurement
from hybridsearch.report.events import veto_notes
from hybridsearch.report.sensitivity import markdown
from hybridsearch.report.words import counted
from hybridsearch.significance.far import MONTH

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

UNKNOWN = "-"

Rows = list[list[str]]  # the first holds the headings


def as_text(tables: dict[str, Rows], notes: list[str]) -> str:
    """Return tables under their titles, and then paragraphs, in Markdown."""
    lines = []
    for title, rows in tables.items():
        lines += [f"{title}:", "", *markdown(rows), ""]
    return "\n".join(lines + [textwrap.fill(note, 100) for note in notes])


def measurement_notes(measured: Measurement) -> list[str]:
    """Return paragraphs on the injections, the thresholds and the vetoes."""
    made = f"{counted(len(measured.injections), 'injection')} in {measured.livetime:,.0f} s."
    first = " ".join([f"{measured.population}.", made, *measured.notes])
    return [first, *(veto_notes(measured.search) if measured.search else [])]


def with_error(value: float, error: float) -> str:
    """Return a positive value and its error, with one power of ten for both."""
    if not value > 0:
        return UNKNOWN
    power = int(np.floor(np.log10(value)))
    digits = f"{value / 10**power:.2f} ± {error / 10**power:.2f}"
    return f"({digits})e{power}" if power else digits


def rate_in_words(far: float) -> str:
    """Return a rate in Hz as false alarms a month, or by its name if it is a round one."""
    monthly = np.format_float_positional(far * MONTH, 2, fractional=False, trim="-")
    return next((name for name, rate in ROUND_RATES.items() if rate == far), f"{monthly} a month")


def new_plot(caption: list[str]) -> tuple["Figure", "Axes"]:
    """Return a figure with one pair of axes, and any paragraphs below."""
    from hybridsearch.report.style import new_figure, tidy

    figure = new_figure(8, 5 if caption else 4)
    axes = figure.subplots()
    tidy(axes)
    if caption:
        figure.supxlabel(literal(textwrap.fill(" ".join(caption), 120)), fontsize="small")
    return figure, axes


def literal(text: str) -> str:
    """Keep Matplotlib from taking a file's own words for mathematics."""
    return text.replace("$", r"\$")
