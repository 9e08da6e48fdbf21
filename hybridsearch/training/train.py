"""From strain to a model: gather examples, split them by time, fit, and choose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count
from sklearn.model_selection import ParameterGrid
from tqdm import tqdm

from hybridsearch import __version__
from hybridsearch.bank.bank import DEFAULT_BANK
from hybridsearch.errors import InputError
from hybridsearch.pipeline.engine import Engine
from hybridsearch.pipeline.search import SearchPlan
from hybridsearch.pipeline.selection import Selection
from hybridsearch.ranking.burst_features import fixed_cuts
from hybridsearch.ranking.forms import FORMS
from hybridsearch.ranking.model import BURST_MODEL, Fold, Model, model_path
from hybridsearch.ranking.scale import Scale
from hybridsearch.significance.far import MONTH
from hybridsearch.stages.choice import bank_stages, trigger_stages
from hybridsearch.strain.segments import duration, union
from hybridsearch.strain.series import Series
from hybridsearch.training.examples import Examples, gather_examples, slide_count
from hybridsearch.training.fit import GRID, PARAMETERS, fit
from hybridsearch.training.mergers import likely_mergers
from hybridsearch.training.scoring import (
    Exposure,
    Scores,
    average_precision,
    overall_merit,
    score_by_kind,
    shortfalls,
)
from hybridsearch.workers.journal import Journal

SIGNALS = 30_000
MIN_SECONDS = 3600.0
_BLOCKS, _FOLDS = 8, 4  # consecutive blocks of time take turns among the folds
_TIE = 0.01  # in efficiency; a closer contest goes to the form that stays on the scale of an SNR
_LEAST = 10  # signals, and noise events, that each block must have


@dataclass(frozen=True, eq=False)
class Training:
    """A trained model, and how it compares with other rankings."""

    model: Model
    # On held-out time: of `eta0`, of the `shipped` model if the bank has one, and of each form.
    # For bursts, fixed `cuts` and the `untrained` likelihood ratio stand in place of `eta0`.
    scores: dict[str, Scores]
    shortfalls: list[str]  # where the model does worse than the shipped one, or else than eta0

    def refuse_if_worse(self, option: str) -> None:
        """Raise an InputError if the model has shortfalls, naming the `option` that keeps it."""
        if self.shortfalls:
            rival = "the shipped model" if "shipped" in self.scores else "eta0 alone"
            raise InputError(
                f"on held-out time the new model does worse than {rival}, as it finds "
                f"{', and '.join(self.shortfalls)}; search with {rival}, train on more data, "
                f"or keep the new one with {option}"
            )


def train(
    strain: Sequence[Series],
    *,
    simulated: bool = False,
    bank: str | Path = DEFAULT_BANK,
    burst: bool = False,
    forms: Sequence[str] = ("residual",),
    signals: int = SIGNALS,
    grid_search: bool = False,
    seed: int = 0,
    workers: int | None = None,
    device: str = "auto",
    journal: Journal | None = None,
    **selection: Any,
) -> Training:
    """Train a model, in whichever of `forms` does best on held-out time, or else one for bursts.

    The `selection` is the search's `start`, `end`, `segments`, `vetoes` and `detectors`. Unless it
    is `simulated`, the strain is first searched as it is, to keep its mergers out of the noise.

    Each quarter of the time gets a set of trees trained on the rest. That set alone scores the
    quarter when real strain is searched afterwards; other data get the mean of all four.
    """
    forms = ["burst"] if burst else forms
    untrained = trigger_stages(None if burst else bank, None, burst)
    chosen, engine = Selection.of(strain, **selection), Engine(untrained).on(device)
    chunks = engine.plan(chosen.strain, excluded=chosen.excluded)
    edges, mergers = _block_edges(union(chunk.search for chunk in chunks)), np.empty(0)
    if not simulated:
        chunks = engine.plan(chosen.strain, edges.tolist(), chosen.excluded)
        survey = SearchPlan.of(chosen, trigger_stages(bank, burst=burst))
        mergers = likely_mergers(survey.run(workers, device, journal=journal))
    examples, searched, alone = gather_examples(
        engine, chunks, mergers, signals, seed, workers, journal
    )
    exposures = [
        Exposure(False, duration(searched) - duration(alone), slide_count(engine)),
        Exposure(True, duration(alone)),
    ]
    block = np.searchsorted(edges, examples.time) - 1
    _refuse_too_few(examples, block, forms)

    stats = {"eta0": examples.eta0}
    if burst:
        stats = {"cuts": fixed_cuts(examples.features), "untrained": examples.eta0}
        examples = replace(examples, eta0=examples.features["eta0"].astype(float))
    if shipped := _shipped_model(bank, burst):
        stats["shipped"] = _shipped_stat(shipped, examples, simulated)
    rival = [*stats.values()][-1]
    fitting = _Fitting(examples, block, exposures, grid_search, seed, workers or cpu_count())
    fitted = {form: fitting.folds(form) for form in tqdm(forms, "Fitting", leave=False, delay=2)}
    for form, (folds, _) in fitted.items():
        stats[form] = _held_out_stat(_bare_model(form, folds), examples, block)
    scores: dict[str, Scores] = {
        name: score_by_kind(stat, examples, exposures) for name, stat in stats.items()
    }
    worse = {form: shortfalls(stats[form], rival, examples, exposures) for form in forms}
    merits = {form: overall_merit(scores[form]) + _TIE * (form == "residual") for form in forms}
    form = max(forms, key=lambda name: (not worse[name], merits[name]))

    folds, parameters = fitted[form]
    if not simulated:
        blocks = np.column_stack([edges[:-1], edges[1:]])
        folds = [replace(f, held_out=blocks[k::_FOLDS].tolist()) for k, f in enumerate(folds)]
    record = {
        "hybridsearch": __version__,
        "bank_name": "" if burst else engine.banks[0].name,
        "simulated": simulated,
        "spans": searched.tolist(),
        "mergers": mergers.tolist(),
        "seed": seed,
        "signals": int(examples.is_signal.sum()),
        "noise_events": int(np.sum(~examples.is_signal)),
        "parameters": parameters,
        "held_out_scores": {name: _recorded(scores[name]) for name in stats},
        "average_precision": {name: average_precision(stats[name], examples) for name in stats},
        "shortfalls": worse[form],
    }
    model = replace(_bare_model(form, folds), record=record)
    if burst:
        noise, months = ~examples.is_signal, duration(searched) / MONTH
        scale = Scale.of_noise(stats[form][noise], examples.rate[noise] / months)
        model = replace(model, scale=scale)
    else:
        model = replace(model, bank=engine.banks[0].bank.fingerprint)
    return Training(model, scores, worse[form])


@dataclass(frozen=True, eq=False)
class _Fitting:
    """Examples, the block of time that each is in, and how to fit trees to them."""

    examples: Examples
    block: np.ndarray
    exposures: list[Exposure]
    grid_search: bool
    seed: int
    threads: int

    def folds(self, form: str) -> tuple[list[Fold], list[dict[str, Any]]]:
        """Return the trees of each fold, and their parameters."""
        fits = [self._best_fit(form, fold) for fold in range(_FOLDS)]
        return [trees for trees, _ in fits], [PARAMETERS[form] | changes for _, changes in fits]

    def _best_fit(self, form: str, fold: int) -> tuple[Fold, dict[str, Any]]:
        """Return the trees, among the grid's, that do best on the block that stops them."""
        is_held_out, is_check = self.block % _FOLDS == fold, self.block == fold + 1
        train, check = self.examples[~is_held_out & ~is_check], self.examples[is_check]
        in_block = [replace(each, seconds=each.seconds / _BLOCKS) for each in self.exposures]

        def merit(fitted: tuple[Fold, dict[str, Any]]) -> float:
            stat = _stat(_bare_model(form, [fitted[0]]), check)
            return overall_merit(score_by_kind(stat, check, in_block))

        grid = ParameterGrid(GRID if self.grid_search else {})
        fits = ((fit(form, train, check, each, self.seed, self.threads), each) for each in grid)
        return max(fits, key=merit)


def _block_edges(segments: np.ndarray) -> np.ndarray:
    """Return the GPS times that part the segments into blocks with equal livetime."""
    if duration(segments) < MIN_SECONDS:
        raise InputError(
            f"only {duration(segments):,.0f} s can be searched; give at least {MIN_SECONDS:,.0f} s "
            "to train on, or no strain, to train on simulated noise"
        )
    # The livetime before each start and each end of a segment.
    elapsed = np.r_[0, np.repeat(np.cumsum(np.diff(segments)), 2)[:-1]]
    return np.interp(np.linspace(0, elapsed[-1], _BLOCKS + 1), elapsed, segments.ravel())


def _refuse_too_few(examples: Examples, block: np.ndarray, forms: Sequence[str]) -> None:
    """Refuse blocks without signals, or without the noise that the published form needs.

    The residual form starts from eta0, and stays there if noise teaches it nothing.
    """
    needed = {
        "signals": (examples.is_signal, "give more strain without long gaps, or more signals")
    }
    if "published" in forms:
        needed["noise events"] = ~examples.is_signal, "give more strain, or use --form residual"
    if "burst" in forms:
        needed["noise events"] = ~examples.is_signal, "give more strain of two detectors"
    for name, (rows, remedy) in needed.items():
        if (fewest := np.bincount(block[rows], minlength=_BLOCKS).min()) < _LEAST:
            raise InputError(
                f"an eighth of the data gave only {fewest} {name}, and training needs {_LEAST}; "
                + remedy
            )


def _shipped_model(bank: str | Path, burst: bool) -> Model | None:
    if not burst:
        return bank_stages(bank)[0].model
    return Model.read(BURST_MODEL) if model_path(BURST_MODEL).is_file() else None


def _shipped_stat(shipped: Model, examples: Examples, simulated: bool) -> np.ndarray:
    """Return the statistic of a shipped model, from trees that did not train on the examples.

    Simulated noise may be the very noise that it learnt from, so there each block of its own
    training gets the fold that held it out.
    """
    if not simulated:
        return _stat(shipped, examples)
    edges = _block_edges(np.array(shipped.record["spans"]))
    return _held_out_stat(shipped, examples, np.searchsorted(edges, examples.time) - 1)


def _held_out_stat(model: Model, examples: Examples, block: np.ndarray) -> np.ndarray:
    """Return each example's statistic from the fold that holds out its block."""
    stat = np.empty(len(examples))
    for k, fold in enumerate(model.folds):
        rows = block % _FOLDS == k
        stat[rows] = _stat(replace(model, folds=[fold]), examples[rows])
    return stat


def _bare_model(form: str, folds: list[Fold]) -> Model:
    """Return a model that can rank, but has no bank or record yet."""
    return Model(form, list(FORMS[form].features), folds, "", {})


def _stat(model: Model, examples: Examples) -> np.ndarray:
    """Return eta0 W from the mean of a model's folds; none holds out the GPS time 0."""
    return examples.eta0 * model.penalty(examples.eta0, examples.features, 0)


def _recorded(scores: Scores) -> dict[str, dict[str, Any]]:
    return {
        exposure.name: {key: np.asarray(value).tolist() for key, value in vars(score).items()}
        for exposure, score in scores.items()
    }
