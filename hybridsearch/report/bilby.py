"""A candidate's configuration and priors, from which bilby_pipe estimates its parameters."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.files import FileName, new_hdf, write_whole
from hybridsearch.physics.neutron_stars import MAX_STAR_SPIN, TIDAL_MODEL
from hybridsearch.physics.waveforms import chirp_mass, chirp_time
from hybridsearch.report.choice import Choice, chosen_row, with_template
from hybridsearch.report.coinc import channels_of, sigmasq, template_f_lower
from hybridsearch.significance.events import SearchResult
from hybridsearch.strain.gaps import good_segments
from hybridsearch.strain.hdf import OPEN_DATA
from hybridsearch.strain.objects import StrainLike, open_strain
from hybridsearch.strain.series import ArraySeries, Series, join

_BAND = 0.875  # the share of the Nyquist frequency that resampling leaves untouched
_AFTER = 2  # s analysed after the merger
_LEAST_DURATION = 4  # s
_LONGER = 1.5  # the most by which spins and unequal masses lengthen a chirp
_LONGER_IF_LIGHT, _LATE_SECONDS = 1.1, 6  # they lengthen a long one less, and mostly at its end
_WIDEST_MASS = 60  # the chirp mass from which the prior reaches twice as far as the estimate
_FARTHER = 4  # times the distance at which the template, best placed, would have the event's SNR
# The PSD is measured over so many durations, or as many as the strain has, within Bilby's limit.
_PSD_LENGTH, _LEAST_PSD_LENGTH, _MOST_PSD_SECONDS = 32, 8, 1024
_PRIORS = """\
chirp_mass = bilby.gw.prior.UniformInComponentsChirpMass(name='chirp_mass', minimum={lightest:.4g}, maximum={heaviest:.4g})
mass_ratio = bilby.gw.prior.UniformInComponentsMassRatio(name='mass_ratio', minimum={model.least_ratio}, maximum=1)
mass_1 = Constraint(name='mass_1', minimum=0.5, maximum=100000)
mass_2 = Constraint(name='mass_2', minimum=0.5, maximum=100000)
a_1 = Uniform(name='a_1', minimum=0, maximum={model.most_spin})
a_2 = Uniform(name='a_2', minimum=0, maximum={model.most_spin})
tilt_1 = Sine(name='tilt_1')
tilt_2 = Sine(name='tilt_2')
phi_12 = Uniform(name='phi_12', minimum=0, maximum=2 * np.pi, boundary='periodic')
phi_jl = Uniform(name='phi_jl', minimum=0, maximum=2 * np.pi, boundary='periodic')
luminosity_distance = bilby.gw.prior.UniformSourceFrame(name='luminosity_distance', minimum={nearest:.2g}, maximum={farthest:.2g}, unit='Mpc')
dec = Cosine(name='dec')
ra = Uniform(name='ra', minimum=0, maximum=2 * np.pi, boundary='periodic')
theta_jn = Sine(name='theta_jn')
psi = Uniform(name='psi', minimum=0, maximum=np.pi, boundary='periodic')
phase = Uniform(name='phase', minimum=0, maximum=2 * np.pi, boundary='periodic')
{model.further_priors}"""  # noqa: E501, since Bilby reads each prior from one line


@dataclass(frozen=True)
class _SourceModel:
    """What a run assumes about one kind of binary."""

    sample_rate: int  # Hz
    least_ratio: float
    most_spin: float
    options: dict[str, str]  # of bilby_pipe
    further_priors: str = ""


_WITH_BLACK_HOLE = _SourceModel(2048, 0.05, 0.99, {"waveform-approximant": "IMRPhenomXPHM"})
_NEUTRON_STARS = _SourceModel(
    sample_rate=4096,  # tides show above 500 Hz
    least_ratio=0.25,
    most_spin=MAX_STAR_SPIN,
    options={
        "waveform-approximant": TIDAL_MODEL["approximant"],
        # Minutes of data are affordable only if the early inspiral is sampled more coarsely.
        "likelihood-type": "MBGravitationalWaveTransient",
        "frequency-domain-source-model": "binary_neutron_star_frequency_sequence",
    },
    further_priors="".join(
        f"lambda_{body} = Uniform(name='lambda_{body}', minimum=0, maximum=5000)\n" for body in "12"
    ),
)


def write_bilby(
    result: SearchResult,
    folder: FileName,
    event: Choice = None,
    strain: StrainLike = (),
    channels: Collection[str] = (),
) -> Path:
    """Write a candidate's files for bilby_pipe, as `hybrid-bilby` does, and return the .ini file.

    Parameters
    ----------
    event
        A row of `result.events`, a name or a time; by default, the loudest.
    strain
        As for `search`. The part that Bilby needs is copied. Without it, Bilby fetches the data.
    channels
        Those to read from the strain, or else those for Bilby to fetch instead of the search's.
    """
    return BilbyRun.of(result, event, strain, channels).write(Path(folder))


@dataclass(frozen=True, eq=False)
class BilbyRun:
    """All that bilby_pipe is given. The files name each other, so their folder may be moved."""

    name: str
    options: dict[str, Any]  # of bilby_pipe
    priors: str
    strain: dict[str, ArraySeries]  # by the name of its file
    glitches: list[tuple[str, float]]  # detector and GPS time of those that the search removed

    @classmethod
    def of(
        cls, result: SearchResult, event: Choice, strain: StrainLike, channels: Collection[str]
    ) -> Self:
        """Prepare a run. The arguments are those of `write_bilby`."""
        row, snapshots = with_template(result, chosen_row(result, event))
        name, detectors = row["name"], snapshots.detector.astype(str).tolist()
        model = _NEUTRON_STARS if row.get("bns_fraction", 0) > 0.5 else _WITH_BLACK_HOLE
        f_lower = template_f_lower(result, row)
        lightest, heaviest = _chirp_masses(row)
        farthest = _FARTHER * math.sqrt(sigmasq(row, snapshots).sum()) / row["network_snr"]
        chirp = chirp_time(lightest, f_lower)
        seconds = min(_LONGER * chirp, _LONGER_IF_LIGHT * chirp + _LATE_SECONDS) + _AFTER
        duration = max(2 ** math.ceil(math.log2(seconds)), _LEAST_DURATION)

        if series := open_strain(strain, channels=channels):
            data, copies = _copied(series, detectors, row, duration, model.sample_rate)
        else:
            data, copies = _fetched(channels_of(result, channels), detectors, model.sample_rate), {}
        options = {
            "label": name,
            "outdir": f"{name}-run",
            "accounting": "ligo.dev.o4.cbc.pe.bilby",  # it insists on one, and this is its own
            "trigger-time": f"{row['time']:.4f}",
            "detectors": f"[{', '.join(detectors)}]",
            "duration": duration,
            "post-trigger-duration": _AFTER,
            **data,
            "minimum-frequency": f_lower,
            "maximum-frequency": _BAND * data["sampling-frequency"] / 2,
            "reference-frequency": f_lower,
            **model.options,
            "prior-file": f"{name}.prior",
            "deltaT": 0.2,
            "distance-marginalization": True,
            "sampler": "dynesty",
        }
        priors = _PRIORS.format(
            lightest=lightest,
            heaviest=heaviest,
            nearest=farthest / 1000,
            farthest=farthest,
            model=model,
        )
        end = row["time"] + _AFTER
        glitches = [
            (detector, (first + last) / 2)
            for detector in detectors
            for first, last in result.removed.get(detector, ())
            if first < end and last > end - duration
        ]
        return cls(name, options, priors, copies, glitches)

    def paths(self, folder: Path) -> list[Path]:
        """Return the files that `write` makes: the configuration, the priors, and any strain."""
        return [folder / name for name in (f"{self.name}.ini", f"{self.name}.prior", *self.strain)]

    def write(self, folder: Path) -> Path:
        """Write the files, and return the configuration's."""
        configuration, priors, *copies = self.paths(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for path, series in zip(copies, self.strain.values(), strict=True):
            with new_hdf(path) as file:  # in gwpy's layout
                samples = file.create_dataset(f"{series.detector}:STRAIN", data=series.samples)
                samples.attrs.update(x0=series.start, dx=1 / series.rate, xunit="s", unit="")
        write_whole(priors, self.priors.encode())
        lines = (f"{option} = {value}\n" for option, value in self.options.items())
        write_whole(configuration, "".join(lines).encode())
        return configuration


def _chirp_masses(event: Mapping[str, Any]) -> tuple[float, float]:
    """Return the prior's limits. A light binary's chirp mass is known best, so they are closer."""
    of_template = chirp_mass(event["mass1"], event["mass2"])
    plausible = [of_template, event["mchirp_low"], event["mchirp_high"]]
    margin = 1 + min(of_template / _WIDEST_MASS, 1)
    return np.nanmin(plausible) / margin, np.nanmax(plausible) * margin


def _fetched(channels: Mapping[str, str], detectors: Sequence[str], rate: int) -> dict[str, Any]:
    """Return the options with which Bilby gets the data from GWOSC, or through gwdatafind."""
    if unknown := [name for name in detectors if name not in channels]:
        raise InputError(
            f"the search recorded no channel for {' or '.join(unknown)}; give its --strain, or a "
            f"--channel for Bilby to fetch, such as {OPEN_DATA}"
        )
    fetched = {name: re.sub("(GW|L)OSC.*", OPEN_DATA, channels[name]) for name in detectors}
    return {"channel-dict": _as_dict(fetched), "sampling-frequency": rate}


def _copied(
    strain: Sequence[Series],
    detectors: Sequence[str],
    event: Mapping[str, Any],
    duration: int,
    wanted_rate: int,
) -> tuple[dict[str, Any], dict[str, ArraySeries]]:
    """Return the options with which Bilby reads copies of the strain, and the copies.

    The PSD is measured just before the segment that is analysed, or after it if that has more room.
    """
    end = event["time"] + _AFTER
    start, wanted = end - duration, min(_PSD_LENGTH * duration, _MOST_PSD_SECONDS)
    reach = start - wanted - 2, end + wanted + 2
    pieces = [_unbroken(strain, name, event["time"], *reach) for name in detectors]
    before = start - max(piece.start for piece in pieces)
    after = min(piece.end for piece in pieces) - end
    psd_length = int(min(max(before, after) - 1, wanted) // duration)
    least_length = min(_LEAST_PSD_LENGTH, wanted // duration)
    if min(before, after) < 0 or psd_length < least_length:
        raise InputError(
            f"Bilby needs unbroken strain from GPS {start:.0f} to {end + 1:.0f}, and "
            f"{least_length * duration + 2} s beside that for the PSD; give more strain, or "
            "leave out --strain for open data"
        )
    psd_seconds = psd_length * duration
    files = {name: f"{event['name']}-{name}.hdf5" for name in detectors}
    rate = min(piece.rate for piece in pieces)
    options = {
        "channel-dict": _as_dict(dict.fromkeys(detectors, "STRAIN")),
        "data-dict": _as_dict(files),
        "psd-length": psd_length,
        "psd-start-time": -psd_seconds if before > psd_seconds else duration,
        "sampling-frequency": rate if rate % wanted_rate else wanted_rate,
    }
    return options, dict(zip(files.values(), pieces, strict=True))


def _unbroken(
    strain: Sequence[Series], detector: str, time: float, start: float, end: float
) -> ArraySeries:
    """Return a detector's data around a time, as far as the next gaps or `start` and `end`."""
    for series in join([series for series in strain if series.detector == detector]):
        piece = series.crop(start, end)
        for first, stop in good_segments(piece.samples).tolist():
            if first <= piece.index(time) < stop:
                return piece.view(first, stop)
    raise InputError(f"there is no {detector} strain at GPS {time:.0f}; give what was searched")


def _as_dict(values: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"{key}:{value}" for key, value in values.items()) + "}"
