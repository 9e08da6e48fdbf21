"""The volume-time that a search surveys, by threshold, by mass and by pipeline, and its file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import h5py
import numpy as np
from numpy.typing import ArrayLike

from hybridsearch.errors import InputError
from hybridsearch.evaluation.background import Background
from hybridsearch.evaluation.measurement import Columns, Measurement
from hybridsearch.evaluation.sensitivity import Sensitivity, radius
from hybridsearch.files import FileName, check_format_version, new_hdf, open_hdf, read_hdf
from hybridsearch.significance.catalog import P_ASTRO
from hybridsearch.significance.far import YEAR
from hybridsearch.simulation.injections import Injections
from hybridsearch.strain.hdf import refuse_strain

FORMAT_VERSION = 1
# Of the heavier mass.
MASS_EDGES = np.array([0, 1.5, 2, 2.5, 3, 5, 10, 20, 30, 50, 100, 200, 500, np.inf])
_GPC3 = 1e9  # Mpc³


@dataclass(frozen=True, eq=False)
class MassBins:
    """The bins between `MASS_EDGES`."""

    frame: str  # of the masses: source or detector
    share: np.ndarray  # of the population, in each; NaN if that is unknown

    @classmethod
    def unknown(cls, injections: Injections) -> Self:
        frame = "source" if "mass1_source" in injections else "detector"
        return cls(frame, np.full(len(MASS_EDGES) - 1, np.nan))

    def index(self, injections: Injections) -> np.ndarray:
        """Return each injection's bin."""
        suffix = "_source" if self.frame == "source" else ""
        names = [name for name in (f"mass1{suffix}", f"mass2{suffix}") if name in injections]
        return np.digitize(np.max([injections[name] for name in names], axis=0), MASS_EDGES[1:-1])


@dataclass(frozen=True, eq=False, kw_only=True)
class VolumeTime(Measurement):
    """The injections that a search found, and what they say of its sensitivity.

    Each measure has the number `found`, `vt` in Gpc³ years, `distance` in Mpc, and `vt_error` and
    `distance_error`. What is unknown is NaN. Where one of `pipelines` is named, it stands in for
    this search, on the same injections.
    """

    mass_bins: MassBins
    draws: float | None = None  # in the whole of an LVK set

    @property
    def sensitivity(self) -> Sensitivity:
        """The summed `volume` of the injections above any threshold."""
        stat, volume = self.injections["stat"], self.injections["volume"]
        block = self.injections.columns.get("block")
        return Sensitivity(stat, volume, self.background, block, self.draws)

    @property
    def has_volumes(self) -> bool:
        """Whether each injection stands for a known volume. If not, they are only counted."""
        return bool(np.isfinite(self.injections["volume"]).all())

    @property
    def pipelines(self) -> list[str]:
        """The other searches whose false-alarm rates came with the injections."""
        names = (name for name in self.injections.columns if name.startswith("far_hz_"))
        return sorted(name.removeprefix("far_hz_") for name in names)

    def at(self, far: ArrayLike, pipeline: str | None = None) -> Columns:
        """Return the measures at rates in Hz, with `far` and this search's threshold on `stat`.

        This search's are NaN at rates too low for its background to measure.
        """
        far, background = np.atleast_1d(np.asarray(far, float)), self.background
        stat = np.where(background.resolves(far), background.threshold(far), np.nan)
        measures = self._measure(self.injections["volume"], far, pipeline)
        return {"far": far} | ({} if pipeline else {"stat": stat}) | measures

    def at_p_astro(self, pipeline: str | None = None) -> Columns:
        """Return the measures for the injections with a `p_astro` above 0.5."""
        return self._measure(self.injections["volume"], None, pipeline)

    def by_mass(self, far: float | None = None, pipeline: str | None = None) -> Columns:
        """Return the measures at a rate in Hz, or else at `p_astro` 0.5, in bins of heavier mass.

        Each bin runs from `low` to `high` and has some `injected`. Its `vt` is for the mergers in
        it alone, so that their rate density times it is the number expected.
        """
        index, rows = self.mass_bins.index(self.injections), []
        bins, injected = np.unique(index, return_counts=True)
        for each in bins:
            volume = self.injections["volume"] / self.mass_bins.share[each]
            rows.append(self._measure(volume, far, pipeline, index == each))
        edges = {"low": MASS_EDGES[bins], "high": MASS_EDGES[bins + 1], "injected": injected}
        return edges | {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}

    @property
    def curve(self) -> Columns:
        """`at` all the rates that the background measures."""
        background = self.background
        counts = np.geomspace(1, max(background.louder[0] + 1, 10), 200)
        return self.at(counts / background.livetime)

    def _measure(
        self,
        volume: np.ndarray,
        far: ArrayLike | None,
        pipeline: str | None,
        among: np.ndarray | bool = True,
    ) -> Columns:
        """Return the measures from each injection's Mpc³, counting only those `among` them."""
        score, (threshold, lower, higher), is_known = self._cut(far, pipeline)
        ranked = replace(self.sensitivity, stat=np.where(among, score, -np.inf))
        total, sampling_error = ranked.total(volume, threshold)
        threshold_error = (ranked.sum_above(volume, lower) - ranked.sum_above(volume, higher)) / 2
        total = np.where(np.isfinite(volume).all(), total, np.nan)
        error = np.where(np.isfinite(total), np.hypot(sampling_error, threshold_error), np.nan)
        years = self.livetime / YEAR
        columns = {
            "found": ranked.sum_above(np.ones(len(volume)), threshold),
            "vt": total / _GPC3 * years,
            "vt_error": error / _GPC3 * years,
            "distance": radius(total),
            "distance_error": (radius(total + error) - radius(np.maximum(total - error, 0))) / 2,
        }
        return {name: np.where(is_known, column, np.nan) for name, column in columns.items()}

    def _cut(
        self, far: ArrayLike | None, pipeline: str | None
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...], np.ndarray | bool]:
        """Return the injections' scores, thresholds that a score must exceed, and which are known.

        The thresholds are followed by the same one standard error lower, and higher.
        """
        if pipeline and pipeline not in self.pipelines:
            known = " or ".join(self.pipelines) or "a set that holds them"
            raise InputError(f"the injections have no rates from {pipeline!r}; give {known}")
        if far is None:
            unknown = np.full(len(self.injections), np.nan)
            name = f"p_astro_{pipeline}" if pipeline else "p_astro"
            p_astro = self.injections.columns.get(name, unknown)
            return p_astro, (np.array([P_ASTRO]),) * 3, bool(np.isfinite(p_astro).all())
        far, background = np.atleast_1d(far), self.background
        if pipeline:
            return -self.injections[f"far_hz_{pipeline}"], (-far,) * 3, True
        thresholds = background.threshold(far), *background.threshold_range(far)
        return self.sensitivity.stat, thresholds, background.resolves(far)

    def write(self, path: FileName) -> None:
        """Save all but `search`, in the layout of an injection file."""
        refuse_strain(Path(path))
        with new_hdf(Path(path)) as file:
            self._store(file, FORMAT_VERSION)
            file.attrs["draws"] = self.draws or len(self.injections)
            file.create_group("sensitivity").update(self.curve)
            by_mass = file.create_group("by_mass")
            by_mass.update(self.by_mass(self.quoted_far))
            by_mass.attrs.update(vars(self.mass_bins), far=self.quoted_far)

    @classmethod
    def read(cls, path: FileName) -> Self:
        """Return what `write` saved. A file of release 0.1.0 has no volumes by mass."""
        path = Path(path)
        if not is_volume_time_file(path):
            raise InputError(f"{path} has no volume-time; give the output of hybrid-sensitivity")
        with read_hdf(path) as file:
            stated = file.attrs
            check_format_version(path, stated.get("format_version", 0), FORMAT_VERSION)
            injections = Injections.read(path)
            if "format_version" in stated:
                background, by_mass = Background.read(file["background"]), file["by_mass"].attrs
                bins = MassBins(by_mass["frame"], by_mass["share"])
            else:
                far, stat = (file[f"sensitivity/{name}"][:][::-1] for name in ("far", "stat"))
                background = Background(stat, np.floor(far / far[-1] + 1e-3), 1 / far[-1])
                bins = MassBins.unknown(injections)
            words = cls._stored_words(file)
            return cls(injections, background, **words, mass_bins=bins, draws=stated.get("draws"))

    def __repr__(self) -> str:
        rarest = {name: column[0] for name, column in self.curve.items()}
        size = f"{rarest['vt']:.3g} ± {rarest['vt_error']:.2g} Gpc³ yr"
        count = f"{rarest['found']:,.0f} found"
        return (
            f"<VolumeTime: {size if self.has_volumes else count} at "
            f"{rarest['far'] * YEAR:,.1f} false alarms a year, {len(self.injections):,} injections>"
        )


def is_volume_time_file(path: Path) -> bool:
    """Return whether an HDF5 file is one that `hybrid-sensitivity` wrote."""
    with open_hdf(path) as file:
        return isinstance(file.get("sensitivity/vt"), h5py.Dataset)
