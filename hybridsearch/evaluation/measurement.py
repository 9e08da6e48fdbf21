"""What a volume-time and an efficiency have in common."""

import json
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np

from hybridsearch.evaluation.background import Background
from hybridsearch.significance.events import SearchResult
from hybridsearch.significance.far import MONTH, YEAR
from hybridsearch.simulation.injections import Injections

ROUND_RATES = {"1 a century": 0.01 / YEAR, "1 a year": 1 / YEAR} | {
    f"{count:,} a month": count / MONTH for count in (1, 10, 100, 1000)
}

Columns = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class Measurement:
    """The injections that a search found, and the background that sets its thresholds."""

    injections: Injections  # those that count, with `stat` and perhaps `p_astro`
    background: Background
    livetime: float  # s
    population: str  # in words
    notes: list[str]  # on the time searched and the thresholds
    settings: dict[str, Any]  # the search's
    search: SearchResult | None = None  # of the strain alone; the file does not keep it

    @property
    def quoted_far(self) -> float:
        """One false alarm a year in Hz, or the lowest rate that is measured if that is higher."""
        return 1 / min(YEAR, self.background.livetime)

    @property
    def listed_rates(self) -> list[float]:
        """The lowest rate that is measured in Hz, and the round ones above it."""
        lowest = 1 / self.background.livetime
        return [lowest, *(far for far in ROUND_RATES.values() if far > 1.1 * lowest)]

    def _store(self, file: h5py.File, format_version: int) -> None:
        self.injections.store(file)
        file.attrs.update(
            format_version=format_version,
            population=self.population,
            livetime=self.livetime,
            notes=json.dumps(self.notes),
            settings=json.dumps(self.settings),
        )
        self.background.write(file.create_group("background"))

    @staticmethod
    def _stored_words(file: h5py.File) -> dict[str, Any]:
        """Return the fields that `_store` keeps as attributes."""
        return {
            "livetime": float(file.attrs["livetime"]),
            "population": file.attrs["population"],
            "notes": json.loads(file.attrs.get("notes", "[]")),
            "settings": json.loads(file.attrs.get("settings", "{}")),
        }
