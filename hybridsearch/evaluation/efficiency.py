"""The share of bursts that a search finds, against their hrss, and its file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import h5py
import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from hybridsearch.errors import InputError
from hybridsearch.evaluation.background import Background
from hybridsearch.evaluation.measurement import Columns, Measurement
from hybridsearch.files import FileName, check_format_version, new_hdf, open_hdf, read_hdf
from hybridsearch.significance.far import YEAR
from hybridsearch.simulation.injections import Injections
from hybridsearch.strain.hdf import refuse_strain

FORMAT_VERSION = 1
LEVELS = {"hrss_50": 0.5, "hrss_90": 0.9}  # the efficiencies at which hrss is quoted
_BINS_PER_DECADE = 5
_RESAMPLINGS = 200


@dataclass(frozen=True, eq=False)
class Efficiency(Measurement):
    """The bursts that a search found. Rates are in Hz, and hrss is per root Hz."""

    def at(self, far: ArrayLike) -> Columns:
        """Return `far`, the threshold on `stat`, the number `found`, `hrss_50` and `hrss_90`.

        Those two are where half and nine tenths are found, and each has an `_error`. They are NaN
        if the injections do not reach either side of that, as is all at rates that are too low.
        """
        far = np.atleast_1d(np.asarray(far, float))
        rows = [self._at(rate) for rate in far]
        is_known = self.background.resolves(far)
        columns = {
            name: np.where(is_known, [row[name] for row in rows], np.nan) for name in rows[0]
        }
        return {"far": far} | columns

    def _at(self, far: float) -> dict[str, float]:
        """Return the measures at one rate, with errors from the injections and the background."""
        hrss, stat = self.injections["hrss"], self.injections["stat"]
        threshold = float(self.background.threshold(far))
        found = stat > threshold
        rng = np.random.default_rng(0)
        resamples = (rng.integers(len(hrss), size=len(hrss)) for _ in range(_RESAMPLINGS))
        resampled = np.array([_crossings(hrss[rows], found[rows]) for rows in resamples])
        lower, higher = (_crossings(hrss, stat > t) for t in self.background.threshold_range(far))

        row = {"stat": threshold, "found": float(found.sum())}
        for i, (name, value) in enumerate(zip(LEVELS, _crossings(hrss, found), strict=True)):
            scatter = np.nanstd(np.r_[value, resampled[:, i]]) if np.isfinite(value) else np.nan
            error = np.hypot(scatter, np.nan_to_num(higher[i] - lower[i]) / 2)
            row |= {name: value, f"{name}_error": error}
        return row

    def by_hrss(self, far: float) -> Columns:
        """Return the `efficiency` at a rate, in bins from `low` to `high` with some `injected`.

        `hrss` is their geometric mean. `lower` and `upper` are Wilson's 68% interval.
        """
        log_hrss = np.log10(self.injections["hrss"])
        steps = np.floor(_BINS_PER_DECADE * log_hrss + 1e-6)
        bins, index, injected = np.unique(steps, return_inverse=True, return_counts=True)
        found = np.bincount(index, self.injections["stat"] > self.background.threshold(far))
        found = np.where(self.background.resolves(far), found, np.nan)
        spread = np.sqrt(found * (injected - found) / injected + 1 / 4)
        return {
            "low": 10 ** (bins / _BINS_PER_DECADE),
            "high": 10 ** ((bins + 1) / _BINS_PER_DECADE),
            "hrss": 10 ** (np.bincount(index, log_hrss) / injected),
            "injected": injected,
            "found": found,
            "efficiency": found / injected,
            "lower": (found + 1 / 2 - spread) / (injected + 1),
            "upper": (found + 1 / 2 + spread) / (injected + 1),
        }

    def write(self, path: FileName) -> None:
        """Save all but `search`, in the layout of an injection file."""
        refuse_strain(Path(path))
        with new_hdf(Path(path)) as file:
            self._store(file, FORMAT_VERSION)
            file.create_group("sensitivity").update(self.at(self.listed_rates))
            efficiency = file.create_group("efficiency")
            efficiency.update(self.by_hrss(self.quoted_far))
            efficiency.attrs["far"] = self.quoted_far

    @classmethod
    def read(cls, path: FileName) -> Self:
        """Return what `write` saved."""
        path = Path(path)
        if not is_efficiency_file(path):
            raise InputError(f"{path} has no efficiency; give hybrid-sensitivity's for bursts")
        with read_hdf(path) as file:
            check_format_version(path, file.attrs["format_version"], FORMAT_VERSION)
            background = Background.read(file["background"])
            return cls(Injections.read(path), background, **cls._stored_words(file))

    def __repr__(self) -> str:
        quoted = {name: column[0] for name, column in self.at(self.quoted_far).items()}
        return (
            f"<Efficiency: {quoted['found']:,.0f} of {len(self.injections):,} found, half at hrss "
            f"{quoted['hrss_50']:.2g}, at {self.quoted_far * YEAR:,.1f} false alarms a year>"
        )


def _crossings(hrss: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Return the hrss at each of `LEVELS`, or NaN if the efficiency does not cross it.

    The efficiency is assumed only to rise. Isotonic regression pools neighbours until it does, and
    the pools' centres are joined by lines in log hrss.
    """
    log_hrss, index, count = np.unique(np.log(hrss), return_inverse=True, return_counts=True)
    fit = isotonic_regression(np.bincount(index, found) / count, weights=count)
    starts = fit.blocks[:-1]
    centres = np.add.reduceat(log_hrss * count, starts) / fit.weights
    efficiency = fit.x[starts]
    # A pool in which none are found, or all, says most about its inner edge.
    if len(starts) > 1:
        centres[0] = log_hrss[starts[1] - 1] if efficiency[0] == 0 else centres[0]
        centres[-1] = log_hrss[starts[-1]] if efficiency[-1] == 1 else centres[-1]
    return np.exp(np.interp(list(LEVELS.values()), efficiency, centres, np.nan, np.nan))


def is_efficiency_file(path: Path) -> bool:
    """Return whether an HDF5 file is one that `hybrid-sensitivity` wrote for bursts."""
    with open_hdf(path) as file:
        return isinstance(file.get("efficiency/hrss"), h5py.Dataset)
