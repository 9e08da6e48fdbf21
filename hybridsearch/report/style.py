"""What the report's figures share."""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLOURS = {"H1": "#d62f2f", "L1": "#1f86d0", "V1": "#9b59b6", "K1": "#e09b00"}
SITES = {"H1": "LIGO Hanford", "L1": "LIGO Livingston", "V1": "Virgo", "K1": "KAGRA"}
INK, ACCENT, MUTED = "#1c2733", "#e06c00", "#9aa7b4"
NOISE_ENERGY = 20  # a spectrogram's colours reach at least this, so that noise stays dark


class _NotebookFigure(Figure):
    """A figure that a notebook shows even if pyplot has not been used there."""

    def _repr_png_(self) -> bytes:
        return as_png(self)


def as_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def new_figure(width: float, height: float) -> Figure:
    return _NotebookFigure(figsize=(width, height), dpi=140, layout="constrained")


def tidy(axes: Axes, **settings: object) -> None:
    axes.set(axisbelow=True, **settings)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)


def say(axes: Axes, text: str) -> None:
    """Write a message in place of a plot that has nothing to show."""
    axes.text(0.5, 0.5, text, ha="center", va="center", color="0.4", transform=axes.transAxes)
