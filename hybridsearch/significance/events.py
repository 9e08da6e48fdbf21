"""The result of a search and its file, whose layout `docs/formats.md` gives."""

import html
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import h5py
import numpy as np

from hybridsearch.columns import Columns
from hybridsearch.errors import InputError
from hybridsearch.files import (
    FileName,
    atomic,
    check_format_version,
    new_hdf,
    read_arrays,
    read_hdf,
)
from hybridsearch.followup.diagnostics import Diagnostics
from hybridsearch.followup.noise import Noise
from hybridsearch.followup.snapshots import Snapshots
from hybridsearch.significance.alone import TimeAlone
from hybridsearch.significance.catalog import cross_match
from hybridsearch.significance.far import SlideCurve
from hybridsearch.significance.notebook import notebook_table
from hybridsearch.significance.table import candidate_table, derived_columns
from hybridsearch.strain.hdf import refuse_strain
from hybridsearch.strain.segments import NamedSegments, duration, union

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class BackgroundSample(Columns):
    """The loudest background events, then an even share of the rest."""

    eta0: np.ndarray
    w_xgb: np.ndarray


@dataclass(frozen=True, eq=False)
class Details:
    """What the report and the sky maps need, beyond the events."""

    noise: Noise
    snapshots: Snapshots  # loudest first
    background: BackgroundSample
    diagnostics: Diagnostics

    def write(self, group: h5py.Group) -> None:
        group.create_group("noise").update(vars(self.noise))
        group.create_group("snapshots").update(vars(self.snapshots))
        group.create_group("slid").update(vars(self.background))
        for name, columns in self.diagnostics.tables().items():
            group.create_group(name).update(columns)

    @classmethod
    def read(cls, group: h5py.Group) -> Self:
        return cls(
            Noise(**read_arrays(group["noise"])),
            Snapshots(**read_arrays(group["snapshots"])),
            BackgroundSample(**read_arrays(group["slid"])),
            Diagnostics.read(group),
        )


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The events of a search, their background, and the time that was searched.

    Attributes
    ----------
    events
        The columns of the events file, in time order.
    background, exclusive
        The false-alarm rates of the time slides, before and after hierarchical removal.
    networks
        The GPS segments that each network searched, by its name, such as H1L1V1.
    skipped
        The rest of the input's time, by the reason for skipping it.
    removed, inpainted
        By detector, the GPS segments that were inpainted for loud glitches and for short gaps.
    alone
        By detector, the triggers that give the rates of the time in which it was searched alone.
    """

    events: dict[str, np.ndarray]
    background: SlideCurve
    exclusive: SlideCurve
    networks: NamedSegments
    skipped: NamedSegments
    removed: NamedSegments
    settings: dict[str, Any]
    versions: dict[str, str]
    details: Details
    inpainted: NamedSegments = field(default_factory=dict)
    alone: dict[str, TimeAlone] = field(default_factory=dict)

    @property
    def searched(self) -> np.ndarray:
        """The GPS segments that were searched with any detectors."""
        return union(segment for segments in self.networks.values() for segment in segments)

    @property
    def coincident(self) -> np.ndarray:
        """The GPS segments that were searched with two or more detectors."""
        together = self.networks.keys() - self.alone.keys()
        return union(segment for name in together for segment in self.networks[name])

    @property
    def livetime(self) -> float:
        """Seconds searched."""
        return duration(self.searched)

    @property
    def f_lower(self) -> float:
        """The lowest frequency searched, in Hz."""
        if "f_lower" in self.settings:
            return self.settings["f_lower"]
        return min(bank["f_lower"] for bank in self.settings["bank_settings"])  # release 0.1.0

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """The columns of `events`, and those that follow from them, such as `name`."""
        return self.events | derived_columns(self.events)

    def event(self, index: int) -> dict[str, Any]:
        """Return one row of `columns`."""
        return {name: column[index].item() for name, column in self.columns.items()}

    def snapshots(self, index: int) -> Snapshots:
        """Return the data around an event, which have no rows unless it is loud.

        They hold its template, or if none was kept its `reconstruction`.
        """
        rows = self._rows_of(index)
        return rows if rows.is_burst.all() else rows[~rows.is_burst]

    def reconstruction(self, index: int) -> Snapshots:
        """Return the data around a loud burst, with its waveform as their `template`."""
        rows = self._rows_of(index)
        return rows[rows.is_burst]

    def _rows_of(self, index: int) -> Snapshots:
        return self.details.snapshots[self.details.snapshots.time == self.events["time"][index]]

    @property
    def loud_with_template(self) -> np.ndarray:
        """Those of `loud` whose snapshots hold a template, as sky maps and Bilby need."""
        snapshots, loud = self.details.snapshots, self.loud
        loud = loud[self.events["template_id"][loud] >= 0]
        return loud[np.isin(self.events["time"][loud], snapshots.time[~snapshots.is_burst])]

    @property
    def loud(self) -> np.ndarray:
        """The indices of the events that have snapshots, loudest first."""
        order = np.argsort(-self.events["stat"], kind="stable")
        return order[np.isin(self.events["time"][order], self.details.snapshots.time)]

    def write(self, path: FileName) -> None:
        """Save the events file."""
        refuse_strain(Path(path))
        with new_hdf(Path(path)) as file:
            file.attrs.update(format_version=FORMAT_VERSION, livetime=self.livetime)
            file.attrs.update(
                settings=json.dumps(self.settings), versions=json.dumps(self.versions)
            )
            file.update(self.events)
            self.background.write(file.create_group("background"))
            self.exclusive.write(file.create_group("background/exclusive"))
            for detector, alone in self.alone.items():
                alone.write(file.create_group(f"one_detector/{detector}"))
            file["segments/searched"] = self.searched
            file.create_group("segments/networks").update(self.networks)
            file.create_group("segments/skipped").update(self.skipped)
            file.create_group("segments/removed").update(self.removed)
            file.create_group("segments/inpainted").update(self.inpainted)
            self.details.write(file.create_group("details"))

    @classmethod
    def read(cls, path: Path) -> Self:
        with read_hdf(path) as file:
            if "format_version" not in file.attrs or "segments/searched" not in file:
                raise InputError(f"{path} is not an events file; give the output of hybrid-search")
            check_format_version(path, file.attrs["format_version"], FORMAT_VERSION)
            return cls(
                read_arrays(file),
                SlideCurve.read(file["background"]),
                SlideCurve.read(file["background/exclusive"]),
                read_arrays(file["segments/networks"]),
                read_arrays(file["segments/skipped"]),
                read_arrays(file["segments/removed"]),
                json.loads(file.attrs["settings"]),
                json.loads(file.attrs["versions"]),
                Details.read(file["details"]),
                read_arrays(file.get("segments/inpainted", {})),
                {
                    name: TimeAlone.read(group)
                    for name, group in file.get("one_detector", {}).items()
                },
            )

    def to_pandas(self, catalog: FileName | None = None) -> "pd.DataFrame":
        """Return the events as a table, loudest first, and cross-matched with any `catalog`."""
        matched = {} if catalog is None else cross_match(self, catalog).columns
        return candidate_table(self.columns | matched)

    def to_csv(self, path: FileName, catalog: FileName | None = None) -> None:
        """Save the table of `to_pandas`."""
        refuse_strain(Path(path))
        table = self.to_pandas(catalog)
        if catalog is not None:  # a spreadsheet would run a name that starts like a formula
            table["catalog_name"] = table["catalog_name"].replace(r"^([-=+@])", r"'\1", regex=True)
        with atomic(Path(path)) as scratch:
            table.to_csv(scratch)

    def _repr_html_(self) -> str:
        """Return what a notebook shows: the same line as elsewhere, and the loudest candidates."""
        return f"<p>{html.escape(repr(self)[1:-1])}</p>\n{notebook_table(self.columns)}"

    def __repr__(self) -> str:
        time, stat = self.events["time"], self.events["stat"]
        found = f"{len(stat):,} event{'s' * (len(stat) != 1)} in {self.livetime:,.0f} s"
        loudest = f"; stat {stat.max():.2f} at GPS {time[stat.argmax()]:.3f}" if len(stat) else ""
        return f"<SearchResult: {found} of {' and '.join(self.networks)}{loudest}>"


def rows_alone(events: Mapping[str, np.ndarray], detector: str) -> np.ndarray:
    """Return the indices of the events from the time in which a detector was searched alone."""
    return np.flatnonzero((events["network_size"] == 1) & np.isfinite(events[f"snr_{detector}"]))
