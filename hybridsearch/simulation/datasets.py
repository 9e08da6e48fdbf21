"""The challenge's four datasets, as strain that is made only when it is read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.physics.burst_populations import BurstPopulation
from hybridsearch.physics.noise_curves import O3_CURVE, NoiseCurve, noise_curve
from hybridsearch.physics.populations import POPULATIONS, Population
from hybridsearch.significance.far import MONTH
from hybridsearch.simulation.glitches import Glitches, GlitchList, GlitchyNoise
from hybridsearch.simulation.injections import InjectedSeries, Injections
from hybridsearch.simulation.noise import GaussianNoise
from hybridsearch.simulation.real_noise import Recording, recordings
from hybridsearch.simulation.segments import Segment, default_segments, select
from hybridsearch.strain.series import Series

MARGIN = 30  # s without mergers at each end of a segment
_MERGER_INTERVALS = (24.0, 30.0)  # s between mergers
_DESIGN_CURVE = "aLIGOZeroDetHighPower"
_LAL_CURVES = {"H1": O3_CURVE, "L1": "aLIGO140MpcT1800545"}  # L1 was the more sensitive in O3
_PUBLISHED = {"H1": 1, "L1": 7}  # the PSDs of the challenge's dataset 2
_NOISE, _TIMES, _BINARIES = range(3)  # a segment's random streams


@dataclass(frozen=True, eq=False)
class Dataset:
    """One realisation of a dataset."""

    number: int
    seed: int
    segments: list[Segment]
    background: list[Series]  # H1 then L1 for each segment
    injections: Injections
    psds: str  # says in words where the noise comes from
    stand_in_psds: bool  # whether LAL's curves replace the challenge's, so that scores differ
    glitches: Glitches | None = None

    @property
    def duration(self) -> int:
        return sum(segment.duration for segment in self.segments)

    @property
    def curves(self) -> list[NoiseCurve | None]:
        """The PSD of each series in `background`, without drift; None for real noise."""
        plain = (s.noise if isinstance(s, GlitchyNoise) else s for s in self.background)
        return [s.curve if isinstance(s, GaussianNoise) else None for s in plain]

    @property
    def not_comparable(self) -> str | None:
        """Why a score on this noise cannot stand beside the published ones, if it cannot."""
        if self.glitches:
            return "the noise has simulated glitches, which none of the challenge's datasets has"
        if self.stand_in_psds:
            return "LAL's O3 curves stand in for the challenge's PSDs, which --psds gives"
        return None

    @property
    def foreground(self) -> list[InjectedSeries]:
        return [InjectedSeries.of(series, self.injections) for series in self.background]

    @property
    def inside(self) -> np.ndarray:
        """Whether each injection merges during the data. An injection file may list others."""
        return np.ravel(self.segments).searchsorted(self.injections["tc"], "right") % 2 == 1

    def list_glitches(self, start: float = -np.inf, end: float = np.inf) -> GlitchList:
        """Return the simulated glitches, between two GPS times if given, in time order."""
        glitches = self.glitches or Glitches(families=())
        clipped = np.clip(self.segments, start, end).tolist()
        segments = [each for each in clipped if each[0] < each[1]] or [[0, 0]]
        return GlitchList.concatenate([glitches.between(a, b, self.seed) for a, b in segments])

    def describe_noise(self) -> str:
        lines = [
            f"Dataset {self.number}, seed {self.seed}: {self.duration:,} s in "
            f"{len(self.segments):,} segment(s), from GPS {self.segments[0].start} "
            f"to {self.segments[-1].end}",
            f"Noise: {self.psds}",
            *([f"Simulated glitches: {self.glitches.describe()}"] if self.glitches else []),
        ]
        return "\n".join(lines)

    def describe(self, each_segment: bool = False) -> str:
        """Return a summary for the user."""
        outside = len(self.injections) - self.inside.sum()
        lines = [
            self.describe_noise(),
            f"Injections: {self.inside.sum():,}"
            + (f", and {outside:,} more that merge outside the data" if outside else ""),
        ]
        if each_segment:
            for series, curve in zip(self.background, self.curves, strict=True):
                noise = curve.name if curve else "real noise"
                lines.append(f"  {series.detector} {series.start:.0f} {series.end:.0f} {noise}")
        return "\n".join(lines)


def make_dataset(
    number: int,
    duration: int | None = None,
    seed: int = 0,
    *,
    start_offset: int = 0,
    segments: Sequence[Segment] | None = None,
    psds: Path | None = None,
    noise: Sequence[str | Path] = (),
    injections: Injections | None = None,
    population: Population | BurstPopulation | None = None,
    glitches: Glitches | None = None,
) -> Dataset:
    """Lay out a dataset. Nothing is generated yet.

    Parameters
    ----------
    duration
        Seconds of livetime. None means a month, or all that there is if that is less.
    start_offset
        Seconds of livetime to skip. Runs with one seed are parts of the same data.
    segments
        Sorted and disjoint. The default is O3a-like segments, or in dataset 4 all of the noise.
    psds
        The challenge's folder of PSDs, for datasets 2 and 3.
    noise
        Strain files, for dataset 4.
    injections
        These replace a draw from the dataset's population.
    population
        One to draw from instead of the dataset's, at the same times.
    glitches
        Glitches and drift for datasets 1 to 3. The Gaussian noise and injections stay the same.
    """
    if number not in POPULATIONS:
        raise InputError(f"there is no dataset {number}; choose 1, 2, 3 or 4")
    if population and injections is not None:
        raise InputError("listed injections replace the population; give one or the other")
    if number == 4 and glitches:
        raise InputError(
            "dataset 4 has real glitches of its own; use --glitches with dataset 1 to 3"
        )
    if number == 4 and not noise:
        raise InputError("dataset 4 needs real noise; give strain files with --noise")
    if number != 4 and noise:
        raise InputError(f"dataset {number} has Gaussian noise; use --noise with --dataset 4")

    background: list[Series] = []
    if number == 4:
        recorded: dict[Segment, Recording] = {}  # filled only as far as the selection reads
        lazily = (recorded.setdefault(s.segment, s).segment for s in recordings(noise, segments))
        chosen = _choose(lazily, start_offset, duration)
        for whole, part in chosen:
            background += recorded[whole].shifted(part, _rng(seed, _NOISE, whole))
        description = f"real noise from {', '.join(Path(source).name for source in noise)}"
    else:
        chosen = _choose(
            default_segments() if segments is None else segments, start_offset, duration
        )
        choices, description = _curves(number, psds)
        for whole, part in chosen:
            rng = _rng(seed, _NOISE, whole)
            for detector, curves in choices.items():
                curve = curves[rng.integers(len(curves))]
                plain = GaussianNoise.between(detector, *part, curve, seed)
                background.append(GlitchyNoise.of(plain, glitches) if glitches else plain)

    parts = [part for _, part in chosen]
    if injections is None:
        draws = [
            _draw(population or POPULATIONS[number], whole, part, seed) for whole, part in chosen
        ]
        injections = Injections.concatenate(draws)
    stand_in = number in (2, 3) and psds is None
    return Dataset(number, seed, parts, background, injections, description, stand_in, glitches)


def _choose(
    segments: Iterable[Segment], offset: int, duration: int | None
) -> list[tuple[Segment, Segment]]:
    chosen = select(segments, offset, MONTH if duration is None else duration)
    livetime = sum(part.duration for _, part in chosen)
    if livetime < (duration or 1):
        raise InputError(
            f"only {livetime:,} s of two-detector time remain after an offset of {offset:,} s; "
            "lower --duration or --start-offset, or give more segments or noise"
        )
    return chosen


def _curves(number: int, folder: Path | None) -> tuple[dict[str, list[NoiseCurve]], str]:
    """Return the PSDs that each detector draws from, and their description."""
    if number == 1:
        design = noise_curve(_DESIGN_CURVE)
        return {"H1": [design], "L1": [design]}, f"LAL's {_DESIGN_CURVE}"
    if folder is None:
        curves = {detector: noise_curve(name) for detector, name in _LAL_CURVES.items()}
        choices = {d: [curve] if number == 2 else [*curves.values()] for d, curve in curves.items()}
        names = " and ".join(_LAL_CURVES.values())
        return choices, f"LAL's O3 curves {names}, not the challenge's PSDs"
    choices = {
        detector: [_read_psd(folder, detector, n) for n in ([one] if number == 2 else range(20))]
        for detector, one in _PUBLISHED.items()
    }
    which = "H1 1 and L1 7" if number == 2 else "one of 20 per segment and detector"
    return choices, f"the challenge's PSDs in {folder}, {which}"


def _read_psd(folder: Path, detector: str, index: int) -> NoiseCurve:
    path = folder / detector / f"psd-{index}.hdf"
    if not path.is_file():
        raise InputError(
            f"{path}: no such file; give --psds the challenge's psds folder, which holds H1 and L1"
        )
    return noise_curve(path)


def _draw(
    population: Population | BurstPopulation, whole: Segment, part: Segment, seed: int
) -> Injections:
    """Return the signals of a whole segment that lie well inside a part of it."""
    count = int((part.end - whole.start) / _MERGER_INTERVALS[0]) + 1
    steps = _rng(seed, _TIMES, whole).uniform(*_MERGER_INTERVALS, count)
    tc = whole.start + MARGIN - _MERGER_INTERVALS[0] + np.cumsum(steps)
    drawn = Injections.draw(population, tc, _rng(seed, _BINARIES, whole))
    return drawn[(tc >= part.start + MARGIN) & (tc <= part.end - MARGIN)]


def _rng(seed: int, stream: int, segment: Segment) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, segment.start)))
