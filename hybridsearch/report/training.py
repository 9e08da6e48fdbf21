"""What a training run achieved on held-out time, and what its model looks at."""

import json

import numpy as np
from matplotlib.figure import Figure
from xgboost import Booster

from hybridsearch.training.scoring import LOUD_SNR, Exposure
from hybridsearch.training.train import Training

_LABELS = {
    "eta0": "eta0 alone",
    "cuts": "eta0, fixed cuts",
    "untrained": "no model",
    "burst": "new",
    "shipped": "shipped model",
    "residual": "new, residual",
    "published": "new, published",
}


def training_table(training: Training) -> str:
    """Return the numbers of examples, and the held-out efficiencies in each kind of time."""
    record = training.model.record
    lines = [f"{record['signals']:,} signals and {record['noise_events']:,} noise events."]
    if not record["simulated"]:
        lines.append(f"Likely mergers kept out of the noise: {len(record['mergers']):,}.")
    for exposure in training.scores[training.model.form]:
        lines += ["", *_efficiencies(training, exposure)]
    lines.append(
        f"\nA loud signal has SNR {LOUD_SNR:g} or more, and must outrank all noise and most "
        "quieter signals."
    )
    return "\n".join(lines)


def _efficiencies(training: Training, exposure: Exposure) -> list[str]:
    """Return the lines for one kind of time, at its lowest rate and at each power of ten."""
    rates = exposure.rates
    shown = np.isclose(np.log10(rates), np.round(np.log10(rates))) | (rates == rates[0])
    lines = [
        f"Share of held-out signals found in {exposure.seconds:,.0f} s with {exposure.name}:",
        f"{'False alarms a month':<20}"
        + "".join(f"{r:>8.5g}" for r in rates[shown].round(1))
        + "    Loud",
    ]
    for name, scores in training.scores.items():
        shares = [*scores[exposure].efficiency[shown], scores[exposure].loud_efficiency]
        is_chosen = name == training.model.form and {"residual", "published"} <= {*training.scores}
        cells = "".join(f"{share:8.3f}" for share in shares)
        lines.append(f"{_LABELS[name]:<20}{cells}" + "  (chosen)" * is_chosen)
    return lines


def plot_efficiency(training: Training) -> Figure:
    """Draw each ranking's held-out efficiency, with a panel for each kind of time."""
    exposures = list(training.scores[training.model.form])
    figure = Figure(figsize=(3 + 4 * len(exposures), 4.5), dpi=120, layout="constrained")
    (panels,) = figure.subplots(1, len(exposures), squeeze=False)
    for axes, exposure in zip(panels, exposures, strict=True):
        for name, scores in training.scores.items():
            axes.plot(exposure.rates, scores[exposure].efficiency, ".-", label=_LABELS[name])
        axes.set(xscale="log", xlabel="False alarms a month", title=exposure.name.capitalize())
        axes.grid(alpha=0.3)
    panels[0].set(ylabel="Share of held-out signals found")
    panels[0].legend()
    return figure


def plot_importance(training: Training) -> Figure:
    files = (bytearray(json.dumps(fold.trees), "ascii") for fold in training.model.folds)
    gains = [Booster(model_file=file).get_score(importance_type="total_gain") for file in files]
    names = training.model.features
    total = np.sum([[gain.get(f"f{i}", 0) for i in range(len(names))] for gain in gains], axis=0)
    order = np.argsort(total)
    figure = Figure(figsize=(7, 9), dpi=120, layout="constrained")
    axes = figure.subplots()
    axes.barh(np.array(names)[order], total[order] / max(total.sum(), 1e-9))
    axes.set(xlabel="Share of the trees' total gain")
    axes.margins(y=0.01)
    return figure
