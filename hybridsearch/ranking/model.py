"""The ranking model and its file, whose layout `docs/formats.md` gives."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from hybridsearch.coincidence.eta0 import FLOOR
from hybridsearch.errors import InputError
from hybridsearch.files import atomic, shipped, shipped_folder
from hybridsearch.ranking.features import FEATURE_VERSION, FEATURES, glitch_odds
from hybridsearch.ranking.forms import FLOORS, FORMS, penalty
from hybridsearch.ranking.trees import Trees

FORMAT_VERSION = 1
DEFAULT_MODEL = "bbh"


@dataclass(frozen=True, eq=False)
class Fold:
    """Trees, and the GPS spans of real data that they, alone of a model's folds, never saw."""

    trees: dict[str, Any]  # XGBoost's JSON
    offset: float  # added to their output
    held_out: list[list[float]]

    @cached_property
    def summed(self) -> Trees:
        return Trees.from_json(self.trees, len(FEATURES))

    def output(self, features: np.ndarray) -> np.ndarray:
        return self.summed(features) + self.offset


@dataclass(frozen=True, eq=False)
class Model:
    form: str
    folds: list[Fold]
    bank: str  # the fingerprint of the bank that it was trained with
    record: dict[str, Any]  # how it was trained, and how well it did on held-out data

    @property
    def cuts(self) -> list[float]:
        """GPS times that no work unit may span, since a different fold scores each side."""
        return sorted({time for fold in self.folds for span in fold.held_out for time in span})

    def penalty(self, eta0: np.ndarray, features: np.ndarray, time: float) -> np.ndarray:
        """W for the candidates of a unit around `time`, from trees that did not train on it."""
        if not len(eta0):
            return np.ones(0)
        unbiased = [f for f in self.folds if any(a <= time < b for a, b in f.held_out)]
        outputs = [fold.output(features) for fold in unbiased or self.folds]
        return penalty(self.form, eta0, np.mean(outputs, axis=0), glitch_odds(features))

    def write(self, path: Path) -> None:
        content = {
            "format_version": FORMAT_VERSION,
            "feature_version": FEATURE_VERSION,
            "features": list(FEATURES),
            "form": self.form,
            "bank": self.bank,
            "record": self.record,
            "folds": [
                {"offset": f.offset, "held_out": f.held_out, "trees": f.trees} for f in self.folds
            ],
        }
        with atomic(path) as scratch:
            scratch.write_text(json.dumps(content, separators=(",", ":")))

    @classmethod
    def read(cls, source: str | Path = DEFAULT_MODEL) -> Self:
        """A model from a file, or a shipped one by name."""
        path = model_path(source)
        if not path.is_file():
            raise InputError(f"{path}: no such file; give a model, or --model none")
        try:
            content = json.loads(path.read_bytes())
            version, features = content["format_version"], content["features"]
            if version <= FORMAT_VERSION:
                fits = features == list(FEATURES) and content["feature_version"] == FEATURE_VERSION
                folds = [Fold(**fold) for fold in content["folds"]]
                model = cls(
                    FORMS[FORMS.index(content["form"])], folds, content["bank"], content["record"]
                )
                fits = fits and all(fold.summed for fold in folds)
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{path} is not a whole model; make one with hybrid-train-xgb"
            ) from None
        if version > FORMAT_VERSION:
            raise InputError(f"{path} has a newer format; upgrade hybridsearch")
        if not fits:
            raise InputError(f"{path} was trained on other features; run hybrid-train-xgb again")
        return model


def stat_floor(model: Model | None) -> float:
    """The statistic above which a search with this model keeps events."""
    return FLOORS[model.form] if model else FLOOR


def model_path(source: str | Path) -> Path:
    return shipped("models", source, ".json")


def shipped_models() -> list[Path]:
    return sorted(shipped_folder("models").glob("*.json"))
