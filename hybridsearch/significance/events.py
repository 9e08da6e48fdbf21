"""The result of a search and its file, whose layout `docs/formats.md` gives."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.files import new_hdf, open_hdf
from hybridsearch.significance.far import SlideCurve
from hybridsearch.strain.spans import duration, union

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class SearchResult:
    events: dict[str, np.ndarray]  # columns, in time order
    background: SlideCurve
    networks: dict[str, np.ndarray]  # by name, such as H1L1V1: the (n, 2) GPS spans it searched
    skipped: dict[str, np.ndarray]  # by reason, (n, 2) GPS
    removed: dict[str, np.ndarray]  # by detector, (n, 2) GPS: holes left by loud glitches
    settings: dict[str, Any]
    versions: dict[str, str]

    @property
    def searched(self) -> np.ndarray:
        return union(span for spans in self.networks.values() for span in spans)

    @property
    def livetime(self) -> float:
        """Seconds searched."""
        return duration(self.searched)

    def write(self, path: Path) -> None:
        with new_hdf(path) as file:
            file.attrs.update(format_version=FORMAT_VERSION, livetime=self.livetime)
            file.attrs.update(
                settings=json.dumps(self.settings), versions=json.dumps(self.versions)
            )
            file.update(self.events)
            curve, slides = self.background, file.create_group("background")
            slides.update(stat=curve.stat, far=curve.far, far_error=curve.error)
            slides.attrs["livetime"] = curve.livetime
            file["segments/searched"] = self.searched
            file.create_group("segments/networks").update(self.networks)
            file.create_group("segments/skipped").update(self.skipped)
            file.create_group("segments/removed").update(self.removed)

    @classmethod
    def read(cls, path: Path) -> Self:
        with open_hdf(path) as file:
            if "format_version" not in file.attrs or "segments/searched" not in file:
                raise InputError(f"{path} is not an events file; give the output of hybrid-search")
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} has a newer format; upgrade hybridsearch")
            slides = file["background"]
            return cls(
                _arrays(file),
                SlideCurve(
                    slides["stat"][:],
                    slides["far"][:],
                    slides["far_error"][:],
                    float(slides.attrs["livetime"]),
                ),
                _arrays(file["segments/networks"]),
                _arrays(file["segments/skipped"]),
                _arrays(file["segments/removed"]),
                json.loads(file.attrs["settings"]),
                json.loads(file.attrs["versions"]),
            )


def _arrays(group: h5py.Group) -> dict[str, np.ndarray]:
    return {name: item[:] for name, item in group.items() if isinstance(item, h5py.Dataset)}
