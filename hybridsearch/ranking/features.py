"""What the model knows of a candidate. Search and training both get it from here."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import pdtr

from hybridsearch.coincidence.eta0 import coherent_snr
from hybridsearch.coincidence.pairing import Candidates
from hybridsearch.coincidence.sky import Sky
from hybridsearch.coincidence.slides import Slides
from hybridsearch.conditioning.resample import RATE
from hybridsearch.filtering.chisq import DEGREES
from hybridsearch.filtering.stream import Stream
from hybridsearch.filtering.vetoes import once_each
from hybridsearch.physics.waveforms import chirp_mass
from hybridsearch.ranking.pixels import burst_measures, measure_surroundings, pixels_near

FEATURE_VERSION = 1  # raise it when a feature's meaning changes: models must then be trained again
ETA0_CAP = 20.0
_MISMATCH = 0.04  # share of SNR² that a real merger may leave behind its template
_BURST = 30 * RATE  # ticks to each side within which glitches count as nearby
_PRIOR_SECONDS = 100.0  # short data are taken to have about one glitch in this time
_CALM_RATE = 3e-3  # Hz, of glitches counted in one detector when O3 is calm
_MERGER = 8.0  # eta0 of an unshifted event that is not counted as a glitch if both detectors see it
_CLEAN, _CONFIRMING = 15.0, 12.0  # an eta0, and the second SNR that puts it beyond doubt
_BATCH = 1024


class Feature(NamedTuple):
    meaning: str
    trend: int = 0  # +1 if more of it can only favour a merger, -1 if it can only count against


_NETWORK = {
    "eta0": Feature("eta0, capped at 20", +1),
    "veto_cost": Feature("share of the coherent SNR that the vetoes took from eta0"),
    "incoherence": Feature("summed SNR² less the coherent SNR², over the former"),
    "loudest_share": Feature("the loudest detector's share of the summed SNR²"),
    "delay": Feature("difference in arrival time, over the longest possible"),
    "phase_agreement": Feature("how the difference in phase agrees with most mergers'"),
    "sensitivity_ratio": Feature("the second detector's sensitivity over the loudest's"),
    "template_duration": Feature("seconds from the start frequency to merger"),
    "chirp_mass": Feature("of the template"),
    "mass_ratio": Feature("of the template, lighter over heavier"),
    "effective_spin": Feature("of the template"),
    "glitch_odds": Feature("1, or less if the work unit has too few other glitches for O3", -1),
    "coherent_energy": Feature("energy of the pixels that the detectors share, over summed SNR²"),
    "residual_energy": Feature("energy of the pixels that they do not, over summed SNR²"),
    "network_correlation": Feature("coherent over coherent plus residual energy"),
    "central_frequency": Feature("of the bright pixels, in Hz"),
    "bandwidth": Feature("of the bright pixels, in Hz"),
    "burst_duration": Feature("of the bright pixels, in s"),
}
_DETECTOR = {
    "snr": Feature("SNR, capped at 20"),
    "chisq": Feature("chi-squared per degree of freedom", -1),
    "glitch_excess": Feature("SNR² of the best glitch shape less the template's, over SNR", -1),
    "drift": Feature("sensitivity now over that of the work unit"),
    "glitch_rate": Feature("other glitches an hour in the work unit", -1),
}
_LOUDEST = {
    "residual_near": Feature("power left within 0.1 s, in the template's band", -1),
    "residual_above": Feature("power left within 0.1 s, above its last frequency", -1),
    "residual_around": Feature("bright, brief pixels left within about a second", -1),
    "residual_low_tone": Feature("the brightest long pixel left below 64 Hz", -1),
    "residual_high_tone": Feature("the brightest long pixel left above 64 Hz", -1),
    "hole_distance": Feature("seconds to a removed glitch, capped at 10", +1),
    "nearby_glitches": Feature("other glitches within 30 s", -1),
}
FEATURES = {
    **_NETWORK,
    **{f"{name}_loudest": feature for name, feature in (_DETECTOR | _LOUDEST).items()},
    **{f"{name}_second": feature for name, feature in _DETECTOR.items()},
}


def glitch_odds(features: np.ndarray) -> np.ndarray:
    """How far to heed the trees' doubt: not at all if two detectors are loud and pass the vetoes.

    Such glitches coincide too seldom for the trees to have learnt anything about them.
    """
    named = dict(zip(FEATURES, features.T, strict=True))
    doubtful = (named["snr_second"] < _CONFIRMING) | (named["eta0"] < _CLEAN)
    return named["glitch_odds"] ** 2 * doubtful  # heavy mergers can pass for a few glitches


def measure_features(
    found: Candidates, streams: Sequence[Stream], sky: Sky, slides: Slides
) -> np.ndarray:
    """Shape (candidates, features), float32, in the order of `FEATURES`."""
    confirmed = np.sort(np.abs(found.z), axis=1)[:, -2] > _MERGER / 2
    merger = (found.slide == 0) & (found.eta0 > _MERGER) & confirmed
    mergers = replace(slides, known=(*slides.known, *found.tick[merger, 0]))
    glitches = [stream.glitches[mergers.clear(stream.glitches)] for stream in streams]
    order = np.argsort(found.tick[np.arange(len(found)), np.abs(found.z).argmax(axis=1)])
    features = np.empty((len(found), len(FEATURES)), np.float32)
    for first in range(0, len(found), _BATCH):  # a trigger's slides then share a batch
        batch = order[first : first + _BATCH]
        named = _features(found[batch], streams, sky, glitches)
        features[batch] = np.column_stack([named[name] for name in FEATURES])
    return features


def _features(
    found: Candidates, streams: Sequence[Stream], sky: Sky, glitches: list[np.ndarray]
) -> dict[str, np.ndarray]:
    each = [
        _detector(found, stream, index, glitches[index]) for index, stream in enumerate(streams)
    ]
    candidates, ranks = np.arange(len(found)), np.argsort(-np.abs(found.z), axis=1).T
    stacked = {name: np.array([columns[name] for columns in each]) for name in each[0]}
    loudest, second = ({n: v[rank, candidates] for n, v in stacked.items()} for rank in ranks[:2])

    filters = streams[0].matched.filters
    templates = filters.waveform[found.row]
    mass1, mass2, spin1z, spin2z = filters.bank.binaries[templates].T
    power = np.sum(np.abs(found.z) ** 2, axis=1) - 2 * (len(streams) - 2)  # a third adds noise
    coherent, two = coherent_snr(found.log_bayes), (ranks[0], ranks[1])
    turn = np.exp(1j * np.angle(loudest["z"] * second["z"].conj()))
    expected = _CALM_RATE * 2 * len(streams[0].data.white) / RATE
    burst = burst_measures(loudest["pixels"], second["pixels"])
    return {
        "eta0": np.minimum(found.eta0, ETA0_CAP),
        "veto_cost": 1 - found.eta0 / coherent,
        "incoherence": 1 - coherent**2 / power,
        "loudest_share": np.abs(loudest["z"]) ** 2 / power,
        "delay": np.abs(loudest["delay"] - second["delay"]) / sky.travel[two],
        "phase_agreement": np.real(turn * sky.alignment[two].conj()),
        "sensitivity_ratio": second["sensitivity"] / loudest["sensitivity"],
        "template_duration": filters.bank.duration[templates],
        "chirp_mass": chirp_mass(mass1, mass2),
        "mass_ratio": mass2 / mass1,
        "effective_spin": (mass1 * spin1z + mass2 * spin2z) / (mass1 + mass2),
        "glitch_odds": np.minimum(3 * pdtr(loudest["glitches"] + second["glitches"], expected), 1),
        **burst,
        "coherent_energy": burst["coherent_energy"] / power,
        "residual_energy": burst["residual_energy"] / power,
        **{f"{name}_loudest": loudest[name] for name in _DETECTOR | _LOUDEST},
        **{f"{name}_second": second[name] for name in _DETECTOR},
    }


def _detector(
    found: Candidates, stream: Stream, index: int, glitches: np.ndarray
) -> dict[str, np.ndarray]:
    """One detector's features. What a loud merger also leaves is taken relative to its SNR²."""
    ticks, snr = found.tick[:, index], np.abs(found.z[:, index])
    loudest = np.abs(found.z).argmax(axis=1) == index
    measure = functools.partial(measure_surroundings, stream)
    around = once_each(measure, found.row[loudest], ticks[loudest]).spread(loudest)
    left = _MISMATCH * snr**2
    sensitivity = stream.sensitivity(found.row, ticks)
    holes = np.abs(ticks[:, None] - np.clip(ticks[:, None], *stream.data.holes.T))
    apart = np.abs(ticks[:, None] - glitches)
    others, seconds = apart > 2 * RATE, len(stream.data.white) / RATE
    return {
        "z": found.z[:, index],
        "delay": found.delay[:, index],
        "pixels": pixels_near(stream, ticks),
        "glitches": others.sum(axis=1),
        "sensitivity": sensitivity,
        "snr": np.minimum(snr, ETA0_CAP),
        "chisq": found.chisq[:, index] / (1 + left / DEGREES),
        "glitch_excess": (found.glitch_snr[:, index] ** 2 - snr**2) / np.maximum(snr, snr**2 / 10),
        "residual_near": around.near / (1 + left / 16),
        "residual_above": around.above / (1 + left / 16),
        "residual_around": around.around / (1 + left / 8),
        "residual_low_tone": around.tonal_low / (1 + left / 50),
        "residual_high_tone": around.tonal_high / (1 + left / 50),
        "drift": sensitivity / stream.sensitivity(found.row),
        "hole_distance": holes.min(axis=1, initial=10 * RATE) / RATE,
        "nearby_glitches": np.sum(others & (apart < _BURST), axis=1),
        # In steps, so that the model cannot recognise a work unit by its exact value.
        "glitch_rate": 2
        ** np.round(np.log2(3600 * (others.sum(axis=1) + 1) / (seconds + _PRIOR_SECONDS))),
    }
