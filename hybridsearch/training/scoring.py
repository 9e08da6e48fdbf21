"""How well a ranking separates held-out signals from held-out noise, and whether another is better.

Slides multiply the noise of two or more detectors by a hundred, and one detector has only its own.
So each kind of time is scored apart, as the search judges it, at the rates that its noise resolves.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.metrics import average_precision_score

from hybridsearch.significance.far import MONTH
from hybridsearch.training.examples import CLEAR_SHARE, SLIDES, Examples

RATES = np.geomspace(0.1, 10_000, 51)  # false alarms a month
_HIGHEST_RATE = 1000.0  # that is scored, unless that would leave less than a decade of rates
_COUNTED = 5  # noise events above a threshold, for it to count towards the merit
LOUD_SNR = 12.0
_QUIET_SHARE = 0.75  # of the quieter signals, that a loud one must outrank
_RESAMPLINGS = 100
# A ranking is worse if it loses more than this share of the signals, by so many standard errors.
_NEGLIGIBLE, _SIGMAS = 0.005, 2.0


@dataclass(frozen=True)
class Exposure:
    """The time of one kind that examples came from."""

    alone: bool  # whether it has one detector
    seconds: float
    slides: int = SLIDES

    @property
    def name(self) -> str:
        return "one detector" if self.alone else "two or more detectors"

    @property
    def rates(self) -> np.ndarray:
        """Those of `RATES` that its noise resolves, of which there may be none."""
        noise_per_second = CLEAR_SHARE if self.alone else self.slides * CLEAR_SHARE**2
        lowest = MONTH / max(noise_per_second * self.seconds, 1)
        highest = max(1.01 * _HIGHEST_RATE, 10 * lowest)  # the 1% allows for rounding in `RATES`
        return RATES[(lowest <= RATES) & (highest >= RATES)]


@dataclass(frozen=True, eq=False)
class Score:
    """What a ranking achieves in one kind of time."""

    rates: np.ndarray  # false alarms a month
    efficiency: np.ndarray  # the share of the signals above the floor that is found at each
    loud_efficiency: float  # the share of loud ones that outrank all noise and most quiet ones
    mergers: float  # that the signals stand for

    @classmethod
    def of(cls, stat: np.ndarray, examples: Examples, exposure: Exposure) -> Self:
        """Score the statistic of examples, which all come from the `exposure`."""
        signal, rates = examples.is_signal, exposure.rates
        noise = np.flatnonzero(~signal & (examples.rate > 0))
        noise = noise[np.argsort(-stat[noise])]
        far = np.cumsum(examples.rate[noise]) * MONTH / exposure.seconds
        levels = np.r_[stat[noise], 0]
        thresholds = levels[np.searchsorted(far, rates, "right")]
        weight = (examples.volume * examples.share)[signal]
        efficiency = _share(stat[signal] > thresholds[:, None], weight)

        # A loud merger can sink to the level of marginal ones, and still beat a few hours' noise.
        is_loud = examples.snr[signal] >= LOUD_SNR
        loud, quiet = stat[signal][is_loud], stat[signal][~is_loud]
        bar = max(levels[0], np.quantile(quiet, _QUIET_SHARE) if len(quiet) else 0)
        return cls(rates, efficiency, float(_share(loud > bar, weight[is_loud])), weight.sum())

    @property
    def merit(self) -> float:
        """Mean efficiency over the rates that enough noise events stand behind."""
        least = min(_COUNTED * self.rates[0], self.rates[-1])
        return float(self.efficiency[least <= self.rates].mean())


Scores = Mapping[Exposure, Score]


def score_by_kind(
    stat: np.ndarray, examples: Examples, exposures: list[Exposure]
) -> dict[Exposure, Score]:
    """Score each kind of time whose noise resolves some rate."""
    examples = _without_features(examples)
    kinds = {each: examples.alone == each.alone for each in exposures if len(each.rates)}
    return {each: Score.of(stat[rows], examples[rows], each) for each, rows in kinds.items()}


def overall_merit(scores: Scores) -> float:
    """Return the mean merit of the kinds of time, each weighted by the mergers that it holds."""
    merits, mergers = np.reshape([(s.merit, s.mergers) for s in scores.values()], (-1, 2)).T
    return float(_share(merits, mergers))


def average_precision(stat: np.ndarray, examples: Examples) -> float:
    """Return the area under the curve of precision against recall, for `SLIDES` times the noise."""
    signal = examples.is_signal
    weight = np.where(signal, examples.volume * examples.share, SLIDES * examples.rate)
    weight[signal] /= weight[signal].mean()
    return float(average_precision_score(signal, stat, sample_weight=weight))


def shortfalls(
    stat: np.ndarray, rival: np.ndarray, examples: Examples, exposures: list[Exposure]
) -> list[str]:
    """Return, in words, each way in which a statistic does worse than a rival beyond chance.

    One glitch recurs in many slides and passes, so the errors come from resampling whole stretches.
    """
    examples, rng = _without_features(examples), np.random.default_rng(0)
    found = []
    for exposure in (each for each in exposures if len(each.rates)):
        rows = examples.alone == exposure.alone
        own, stats = examples[rows], (stat[rows], rival[rows])
        ours, theirs = (_measures(each, own, exposure) for each in stats)
        lost = theirs - ours
        if lost.max() <= _NEGLIGIBLE:
            continue
        resampled = (_resampled(own, rng) for _ in range(_RESAMPLINGS))
        draws = [[_measures(each, drawn, exposure) for each in stats] for drawn in resampled]
        error = np.diff(draws, axis=1).std(axis=0).ravel()
        for i in np.flatnonzero(lost > np.maximum(_SIGMAS * error, _NEGLIGIBLE)):
            signals = ("signals", "loud signals")[i]
            found.append(f"{ours[i]:.1%} of {signals} in {exposure.name}, against {theirs[i]:.1%}")
    return found


def _measures(stat: np.ndarray, examples: Examples, exposure: Exposure) -> np.ndarray:
    """Return the mean efficiency, and the efficiency for loud signals."""
    score = Score.of(stat, examples, exposure)
    return np.array([score.merit, score.loud_efficiency])


def _resampled(examples: Examples, rng: np.random.Generator) -> Examples:
    """Return the examples, weighted as if their stretches had been drawn with replacement."""
    stretches, stretch = np.unique(examples.time, return_inverse=True)
    count = len(stretches)
    copies = np.bincount(rng.integers(count, size=count), minlength=count)[stretch]
    return replace(examples, rate=examples.rate * copies, share=examples.share * copies)


def _without_features(examples: Examples) -> Examples:
    """Return a table that is quick to take rows from."""
    return replace(examples, features=np.empty((len(examples), 0)))


def _share(found: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the weighted mean along the last axis, or zero where nothing has weight."""
    return found @ weight / (weight.sum() or 1)
