"""The ranking model and its file, whose layout `docs/formats.md` gives."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from hybridsearch.coincidence.eta0 import FLOOR
from hybridsearch.errors import InputError
from hybridsearch.files import atomic, check_format_version, shipped, shipped_folder
from hybridsearch.ranking.forms import FORMS
from hybridsearch.ranking.scale import Scale
from hybridsearch.ranking.trees import Trees

FORMAT_VERSION = 2
DEFAULT_MODEL = "bbh"
BURST_MODEL = "burst"


@dataclass(frozen=True, eq=False)
class Fold:
    """One set of trees. A model that was trained on real data has one for each fold of it."""

    trees: dict[str, Any]  # XGBoost's JSON
    offset: float  # added to their output
    held_out: list[list[float]]  # the GPS segments that these trees alone were not trained on

    @cached_property
    def evaluator(self) -> Trees:
        """The trees in the form that is evaluated."""
        return Trees.from_json(self.trees)

    def holds_out(self, time: float) -> bool:
        """Return whether a GPS time lies in the data that these trees were not trained on."""
        return any(start <= time < end for start, end in self.held_out)

    def output(self, features: np.ndarray) -> np.ndarray:
        """Return the trees' output for features along the last axis."""
        rows = np.ascontiguousarray(features).reshape(-1, features.shape[-1])
        return self.evaluator(rows).reshape(features.shape[:-1]) + self.offset


@dataclass(frozen=True, eq=False)
class Model:
    """Trained trees, with what is needed to turn their output into the penalty W."""

    form: str  # one of `FORMS`
    features: list[str]  # those of its form that the trees read, in their order
    folds: list[Fold]
    bank: str  # the fingerprint of the bank that it was trained with; empty for bursts
    record: dict[str, Any]  # how it was trained, and how well it did on held-out data
    scale: Scale | None = None  # for the burst form, from eta0 W to the banks' scale

    @property
    def cuts(self) -> list[float]:
        """The GPS times that no chunk may cross, since a different fold scores each side."""
        return sorted({time for fold in self.folds for ends in fold.held_out for time in ends})

    def penalty(self, eta0: np.ndarray, inputs: np.ndarray, time: float) -> np.ndarray:
        """Return W for rows of `INPUTS` around GPS `time`, from trees that did not train on it."""
        form = FORMS[self.form]
        columns = [list(form.features).index(name) for name in self.features]
        features = inputs[form.reads][..., columns]
        unbiased = [fold for fold in self.folds if fold.holds_out(time)]
        output = np.mean([fold.output(features) for fold in unbiased or self.folds], axis=0)
        return form.penalty(eta0, output, inputs[form.adjusts])

    def write(self, path: Path) -> None:
        """Write the model as JSON, whole or not at all."""
        content = {
            "format_version": FORMAT_VERSION,
            "features": self.features,
            "form": self.form,
            "bank": self.bank,
            "record": self.record,
            "folds": [
                {"offset": f.offset, "held_out": f.held_out, "trees": f.trees} for f in self.folds
            ],
        }
        if self.scale:
            content["scale"] = vars(self.scale)
        with atomic(path) as scratch:
            scratch.write_text(json.dumps(content, separators=(",", ":")))

    @classmethod
    def read(cls, source: str | Path = DEFAULT_MODEL) -> Self:
        """Read a model from a file, or a shipped one by its name."""
        path = model_path(source)
        if not path.is_file():
            raise InputError(f"{path}: no such file; give a model, or --model none")
        try:
            content = json.loads(path.read_bytes())
            check_format_version(path, content["format_version"], FORMAT_VERSION)
            model = cls._from_json(content)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{path} is not a whole model; make one with hybrid-train-xgb"
            ) from None
        if unknown := set(model.features) - set(FORMS[model.form].features):
            raise InputError(
                f"{path} reads {min(unknown)}, which is no feature; run hybrid-train-xgb again"
            )
        return model

    @classmethod
    def _from_json(cls, content: dict[str, Any]) -> Self:
        """Raise ValueError, KeyError or TypeError unless the content is a whole model."""
        form, features = content["form"], list(map(str, content["features"]))
        if content["format_version"] == 1 and form == "residual":
            form = "network"
        folds = [Fold(**fold) for fold in content["folds"]]
        if form not in FORMS or max(f.evaluator.feature.max() for f in folds) >= len(features):
            raise ValueError("the form or the features are not those of the trees")
        scale = Scale(**content["scale"]) if form == "burst" else None
        return cls(form, features, folds, content["bank"], content["record"], scale)


def stat_floor(model: Model | None) -> float:
    """Return the statistic above which a search with this model keeps events."""
    return FORMS[model.form].floor if model else FLOOR


def model_path(source: str | Path) -> Path:
    """Return the file of a model that is given by its path or by a shipped name."""
    return shipped("models", source, ".json")


def shipped_models() -> list[Path]:
    """Return the files of the banks' models that come with the package."""
    return sorted(set(shipped_folder("models").glob("*.json")) - {model_path(BURST_MODEL)})
