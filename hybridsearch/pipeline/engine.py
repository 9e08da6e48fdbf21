"""A bank and a model on a device, and running work units with them on several cores."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from hybridsearch.backend.select import select_backend
from hybridsearch.bank.bank import DEFAULT_BANK, Bank, bank_path
from hybridsearch.coincidence.slides import Slides
from hybridsearch.errors import InputError
from hybridsearch.filtering.filters import Filters
from hybridsearch.filtering.gates import DEFAULT_GATES, Gates
from hybridsearch.pipeline.plan import MIN_DURATION, Unit, plan_units
from hybridsearch.pipeline.selection import Reasons
from hybridsearch.pipeline.unit import Searcher, UnitResult
from hybridsearch.ranking.model import DEFAULT_MODEL, Model, model_path
from hybridsearch.strain.series import Series
from hybridsearch.workers import run_tasks


@dataclass(frozen=True)
class Engine:
    """It travels to workers as file names; each worker prepares its filters once."""

    bank_file: Path
    model_file: Path | None
    device: str
    modified: tuple[int, ...]  # ns; files written again under the same names are another engine
    gates: Gates = DEFAULT_GATES

    @classmethod
    def of(
        cls,
        bank: str | Path = DEFAULT_BANK,
        model: str | Path | None = "auto",
        device: str = "auto",
    ) -> Self:
        """The model `auto` is the shipped one if it was trained with this bank, and else none."""
        source = None if model in (None, "none") else DEFAULT_MODEL if model == "auto" else model
        files = bank_path(bank), model_path(source) if source else None
        modified = tuple(file.stat().st_mtime_ns for file in files if file and file.exists())
        engine = cls(*files, select_backend(device).name, modified)
        if engine.model and engine.model.bank != engine.bank.fingerprint:
            if model != "auto":
                raise InputError(
                    f"{model} was trained with another bank; train one with "
                    "hybrid-train-xgb --bank, or use --model none"
                )
            return replace(engine, model_file=None)
        return engine

    @property
    def bank(self) -> Bank:
        return _load(self)[0]

    @property
    def model(self) -> Model | None:
        return _load(self)[1]

    def plan(
        self, strain: Sequence[Series], cuts: Sequence[float] = (), excluded: Reasons | None = None
    ) -> list[Unit]:
        lead = max(self.bank.duration.max(), MIN_DURATION) + 4
        return plan_units(strain, lead, [*cuts, *(self.model.cuts if self.model else [])], excluded)

    def run(
        self,
        units: Sequence[Unit],
        slides: Slides,
        workers: int | None,
        keep_features: bool = False,
    ) -> Iterator[UnitResult]:
        task = functools.partial(self.search, slides, keep_features)
        return run_tasks(task, units, workers, "Searching")

    def search(self, slides: Slides, keep_features: bool, unit: Unit) -> UnitResult:
        return Searcher(_filters(self), self.model, self.gates, slides, keep_features).search(unit)


@functools.lru_cache(maxsize=1)
def _load(engine: Engine) -> tuple[Bank, Model | None]:
    return Bank.read(engine.bank_file), Model.read(engine.model_file) if engine.model_file else None


@functools.lru_cache(maxsize=1)
def _filters(engine: Engine) -> Filters:
    return Filters(engine.bank, select_backend(engine.device))
