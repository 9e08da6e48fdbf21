"""What the trees know of a candidate in one detector. Search and training both get it from here.

To add a feature, add an entry to `DETECTOR_FEATURES` and train a model. A model file names the
features that it reads, so existing models keep working as long as no name changes its meaning.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from hybridsearch.filtering import shapes
from hybridsearch.filtering.chisq import DEGREES
from hybridsearch.physics.waveforms import chirp_mass, effective_spin
from hybridsearch.ranking.in_detector import InDetector

SNR_CAP = 20.0  # louder examples are too few to learn from separately
_MISMATCH = 0.04  # the share of its SNR² that a real merger may leave behind its template

Seen = TypeVar("Seen")


@dataclass(frozen=True)
class Feature(Generic[Seen]):
    """One number that the trees may read of each candidate."""

    meaning: str
    value: Callable[[Seen], np.ndarray | float]  # a finite number for each candidate, or for all
    trend: int = 0  # +1 if more of it can only favour a merger, -1 if it can only count against


def _allowing_mismatch(values: np.ndarray, seen: InDetector, doubling_power: float) -> np.ndarray:
    """Return a measure of what a template leaves, scaled down by what a real merger would add.

    `doubling_power` is the SNR² that, left behind, would about double the measure.
    """
    return values / (1 + _MISMATCH * seen.snr**2 / doubling_power)


def _glitch_excess(seen: InDetector) -> np.ndarray:
    """Return the excess over the noise's scatter, or over what a loud merger's mismatch gives."""
    scatter = np.maximum(np.maximum(seen.snr, 1), seen.snr**2 / 10)
    return (seen.own("glitch_snr") ** 2 - seen.snr**2) / scatter


def _partner_snr(seen: InDetector) -> np.ndarray:
    partners = np.delete(seen.candidates.z, seen.index, axis=1)
    return np.minimum(np.linalg.norm(partners, axis=1), 10)


def _hole_distance(seen: InDetector) -> np.ndarray:
    samples = seen.sample[:, None]
    nearest_in_each_hole = np.clip(samples, *seen.stream.data.holes.T)
    seconds = np.abs(samples - nearest_in_each_hole) / seen.stream.sample_rate
    return seconds.min(axis=1, initial=10)


def _glitch_rate(seen: InDetector) -> np.ndarray:
    """Return the rate rounded to a power of two, so that the trees cannot recognise a chunk."""
    return 2 ** np.round(np.log2(3600 * seen.stream.glitches.rate(seen.sample)))


DETECTOR_FEATURES: dict[str, Feature[InDetector]] = {
    "snr": Feature("SNR, capped at 20", lambda seen: np.minimum(seen.snr, SNR_CAP)),
    "chisq": Feature(
        "chi-squared per degree of freedom",
        lambda seen: _allowing_mismatch(seen.own("chisq"), seen, DEGREES),
        trend=-1,
    ),
    "glitch_excess": Feature(
        "SNR² of the best glitch shape less the template's, over SNR", _glitch_excess, trend=-1
    ),
    "glitch_frequency": Feature(
        "where that shape's strain spectrum peaks, in Hz",
        lambda seen: shapes.F0[seen.own("glitch_shape")],
    ),
    "glitch_narrowness": Feature(
        "the inverse square of its width in log frequency",
        lambda seen: shapes.GBW[seen.own("glitch_shape")],
    ),
    "evidence": Feature(
        "ln E, capped at 50", lambda seen: np.minimum(seen.own("log_evidence"), 50)
    ),
    "template_duration": Feature(
        "seconds from the start frequency to merger", lambda seen: seen.duration
    ),
    "chirp_mass": Feature("of the template", lambda seen: chirp_mass(*seen.binary[:2])),
    "mass_ratio": Feature(
        "of the template, lighter over heavier", lambda seen: seen.binary[1] / seen.binary[0]
    ),
    "effective_spin": Feature("of the template", lambda seen: effective_spin(*seen.binary)),
    "drift": Feature(
        "sensitivity now over that of the chunk",
        lambda seen: seen.sensitivity / seen.stream.sensitivity.typical(seen.filter_index),
    ),
    "residual_near": Feature(
        "power left within 0.1 s, in the template's band",
        lambda seen: _allowing_mismatch(seen.residual.near, seen, 16),
        trend=-1,
    ),
    "residual_above": Feature(
        "power left within 0.1 s, above its last frequency",
        lambda seen: _allowing_mismatch(seen.residual.above, seen, 16),
        trend=-1,
    ),
    "residual_around": Feature(
        "bright, brief pixels left within about a second",
        lambda seen: _allowing_mismatch(seen.residual.around, seen, 8),
        trend=-1,
    ),
    "residual_low_tone": Feature(
        "the brightest long pixel left below 64 Hz",
        lambda seen: _allowing_mismatch(seen.residual.tonal_low, seen, 50),
        trend=-1,
    ),
    "residual_high_tone": Feature(
        "the brightest long pixel left above 64 Hz",
        lambda seen: _allowing_mismatch(seen.residual.tonal_high, seen, 50),
        trend=-1,
    ),
    "hole_distance": Feature("seconds to a removed glitch, capped at 10", _hole_distance, trend=+1),
    "nearby_glitches": Feature(
        "other glitches within 30 s",
        lambda seen: np.rint(seen.stream.glitches.others_within(seen.sample, 30)),
        trend=-1,
    ),
    "glitches_on_track": Feature(
        "louder transients earlier in the template's duration",
        lambda seen: seen.stream.glitches.on_track(seen.sample, seen.duration, seen.snr),
        trend=-1,
    ),
    "glitch_rate": Feature(
        "glitches an hour, as the statistic estimates it", _glitch_rate, trend=-1
    ),
    "partner_snr": Feature("the other detectors' SNR in quadrature, capped at 10", _partner_snr),
}
