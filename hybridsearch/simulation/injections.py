"""Tables of simulated mergers or bursts, and strain with them added."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, overload

import h5py
import numpy as np

from hybridsearch.files import new_hdf
from hybridsearch.physics.burst_populations import BurstPopulation
from hybridsearch.physics.bursts import Burst, Waveform
from hybridsearch.physics.noise_curves import NoiseCurve
from hybridsearch.physics.populations import Population
from hybridsearch.physics.signals import BURST_MARGIN, OptimalSnr, Signal, add_signal, merger_extent
from hybridsearch.simulation.injection_file import read_parameters, signal_type
from hybridsearch.simulation.waveform_file import store_waveform
from hybridsearch.strain.series import Series


@dataclass(frozen=True, eq=False)
class Injections:
    """Mergers under PyCBC's names, or bursts of the one family that `approximant` names.

    `injections["mass1"]` is a column, whether that parameter varies or is fixed. A slice, a mask
    or indices select rows. Columns that are not fields of a signal are carried along unused.
    """

    columns: Mapping[str, np.ndarray]  # each of shape (n,); `tc` is always one
    static_args: Mapping[str, float | str | Waveform]

    def __len__(self) -> int:
        return len(self.columns["tc"])

    def __contains__(self, name: str) -> bool:
        return name in self.columns or name in self.static_args

    @overload
    def __getitem__(self, key: str) -> np.ndarray: ...
    @overload
    def __getitem__(self, key: int | slice | np.ndarray | list[int]) -> "Injections": ...
    def __getitem__(self, key: Any) -> "np.ndarray | Injections":
        if not isinstance(key, str):
            rows = {name: np.atleast_1d(column[key]) for name, column in self.columns.items()}
            return Injections(rows, self.static_args)
        if key in self.columns:
            return self.columns[key]
        return np.full(len(self), self.static_args[key])

    def replace(self, **columns: np.ndarray) -> "Injections":
        """Return a copy with columns added or replaced.

        Columns derived from them are left as they are.
        """
        fixed = {name: value for name, value in self.static_args.items() if name not in columns}
        return Injections({**self.columns, **columns}, fixed)

    @classmethod
    def draw(
        cls, population: Population | BurstPopulation, tc: np.ndarray, rng: np.random.Generator
    ) -> "Injections":
        """Return one of a population for each GPS time."""
        return cls(population.draw(len(tc), rng) | {"tc": tc}, population.static_args)

    @classmethod
    def concatenate(cls, parts: Sequence["Injections"]) -> "Injections":
        """Return the rows of tables that have the same columns and fixed arguments."""
        columns = {name: np.concatenate([p[name] for p in parts]) for name in parts[0].columns}
        return cls(columns, parts[0].static_args)

    @property
    def are_bursts(self) -> bool:
        return issubclass(signal_type(self.static_args), Burst)

    def louder(self, factor: np.ndarray | float) -> "Injections":
        """Return a copy with the strain times a factor, by changing `distance` or `hrss`."""
        if self.are_bursts:
            return self.replace(hrss=self["hrss"] * factor)
        return self.replace(distance=self["distance"] / factor)

    @property
    def extent(self) -> tuple[np.ndarray | float, np.ndarray | float]:
        """Bounds on the seconds that each signal reaches before and after `tc`."""
        if self.are_bursts:
            before, after = self.burst_duration
            return before + BURST_MARGIN, after + BURST_MARGIN
        return merger_extent(self["mass1"], self["mass2"], self["f_lower"])

    @property
    def burst_duration(self) -> tuple[np.ndarray | float, np.ndarray | float]:
        """The seconds that each burst lasts before and after `tc`."""
        values = {**self.static_args, **self.columns}
        every_burst = signal_type(self.static_args)(**{name: values[name] for name in self._fields})
        return every_burst.extent

    def overlapping(self, start: float, end: float) -> "Injections":
        """Return those whose signals may reach between two GPS times."""
        before, after = self.extent
        return self[(self["tc"] + after > start) & (self["tc"] - before < end)]

    def signals(self) -> Iterator[Signal]:
        kind, names = signal_type(self.static_args), self._fields
        for row in zip(*(self[name].tolist() for name in names), strict=True):
            yield kind(**dict(zip(names, row, strict=True)))

    @property
    def _fields(self) -> list[str]:
        """The parameters that it gives its signals."""
        fields = dataclasses.fields(signal_type(self.static_args))
        return [field.name for field in fields if field.name in self]

    @classmethod
    def read(cls, path: Path) -> "Injections":
        """Return the contents of a file in PyCBC's HDF5 layout or in LIGO_LW, checked."""
        return cls(*read_parameters(path))

    def write(self, path: str | Path) -> None:
        """Save in PyCBC's HDF5 layout."""
        with new_hdf(Path(path)) as file:
            self.store(file)

    def store(self, file: h5py.File) -> None:
        fixed = dict(self.static_args)
        if isinstance(waveform := fixed.get("waveform"), Waveform):
            store_waveform(waveform, file.create_group("waveform"))
            del fixed["waveform"]
        injtype = "burst" if self.are_bursts else "cbc"
        file.attrs.update(fixed, injtype=injtype, static_args=list(fixed))
        for name, column in self.columns.items():
            file[name] = column.astype("S") if column.dtype.kind == "U" else column


@dataclass(frozen=True, eq=False)
class InjectedSeries(Series):
    """Any strain plus signals, which are generated as they are read."""

    background: Series
    injections: Injections

    @classmethod
    def of(cls, background: Series, injections: Injections) -> "InjectedSeries":
        """Return `background` with those of `injections` that reach it."""
        b = background
        return cls(b.detector, b.start, b.rate, b.length, b, injections.overlapping(b.start, b.end))

    def read(self, first: int, stop: int) -> np.ndarray:
        samples = self.background.read(first, stop)
        self.add_signals(samples, first)
        return samples

    def add_signals(self, samples: np.ndarray, first: int) -> None:
        """Turn background samples that begin at index `first` into this series', in place."""
        start = self.start + first / self.rate
        reaching = self.injections.overlapping(start, start + len(samples) / self.rate)
        for signal in reaching.signals():
            add_signal(samples, signal, self.detector, self.rate, self.start, first)


def optimal_snr(
    injections: Injections, curves: Mapping[str, NoiseCurve], f_lower: float = 20.0
) -> dict[str, np.ndarray]:
    """Return each injection's optimal SNR from `f_lower` to 1024 Hz, by detector."""
    snrs = list(map(OptimalSnr(curves, f_lower), injections.signals()))
    return dict(zip(curves, np.reshape(snrs, (-1, len(curves))).T, strict=True))
