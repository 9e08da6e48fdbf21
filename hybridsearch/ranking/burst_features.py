"""What the trees know of a burst. Search and training both get it from here.

The first features are those of Mishra et al. (arXiv:2201.01495). The sweep of the trigger's
chirplets stands in for their chirp mass, and its width for their measures of blips and lines.
"""

from dataclasses import dataclass

import numpy as np

from hybridsearch.burst.candidates import Candidates, Pairs
from hybridsearch.burst.coherence import Coherence
from hybridsearch.burst.properties import Properties
from hybridsearch.burst.triggers import Trigger
from hybridsearch.ranking.features import SNR_CAP, Feature


@dataclass(frozen=True, eq=False)
class Burst:
    """A trigger in several slides, with what has been measured of it."""

    found: Candidates
    coherence: Coherence
    properties: Properties  # of its likeliest waveform

    @classmethod
    def of(cls, found: Candidates) -> "Burst":
        return cls(found, Coherence.of(found), Properties.of(found.trigger.best, found.frames[0]))

    @property
    def trigger(self) -> Trigger:
        return self.found.trigger

    @property
    def pairs(self) -> Pairs:
        return self.found.pairs

    @property
    def partner_snr(self) -> np.ndarray:
        return np.linalg.norm(self.pairs.z[:, 1:], axis=1)

    @property
    def capped_eta0(self) -> np.ndarray:
        """The eta0 that is ranked. Beyond the cap, no W would hold two loud glitches down."""
        return np.minimum(self.coherence.eta0, SNR_CAP)

    def inputs(self) -> np.ndarray:
        """Return a record of `BURST_INPUTS` for each pair."""
        inputs = np.zeros(len(self.pairs), BURST_INPUTS)
        inputs["eta0"], inputs["log_ratio"] = self.capped_eta0, self.pairs.log_ratio
        for column, feature in zip(inputs["burst"].T, BURST_FEATURES.values(), strict=True):
            column[:] = feature.value(self)
        return inputs


def _partner_excess(seen: Burst) -> np.ndarray:
    size = seen.trigger.cluster.size
    left = size * (seen.coherence.power[:, 1:] - 1).sum(axis=1) - seen.partner_snr**2
    return left / (np.sqrt(2 * size) + seen.partner_snr**2 / 5)


BURST_FEATURES: dict[str, Feature[Burst]] = {
    "eta0": Feature("capped at 20", lambda seen: seen.capped_eta0, +1),
    "chisq": Feature("null energy per degree of freedom", lambda seen: seen.coherence.chisq, -1),
    "network_correlation": Feature(
        "coherent energy over that plus the excess null energy",
        lambda seen: seen.coherence.network_correlation,
        trend=+1,
    ),
    "partner_share": Feature(
        "the partners' share of the SNR²",
        lambda seen: seen.partner_snr**2 / np.sum(np.abs(seen.pairs.z) ** 2, axis=1),
    ),
    "central_frequency": Feature("Hz", lambda seen: seen.properties.central_frequency),
    "bandwidth": Feature("Hz", lambda seen: seen.properties.bandwidth),
    "duration": Feature("s", lambda seen: seen.properties.duration),
    "chirplet_frequency": Feature("its centre, in Hz", lambda seen: seen.trigger.shape.centre),
    "chirplet_width": Feature("in ln f", lambda seen: seen.trigger.shape.width),
    "chirplet_slope": Feature("s for a factor of e", lambda seen: seen.trigger.shape.slope),
    "chirplet_bend": Feature("the power of f in its delay", lambda seen: seen.trigger.shape.bend),
    "chirp_share": Feature(
        "the share of the trigger's SNR² that needs a sweep",
        lambda seen: seen.trigger.shape.chirp_power / seen.trigger.snr**2,
    ),
    "cluster_share": Feature(
        "ln B of what the chirplet misses, over the SNR²",
        lambda seen: seen.trigger.cluster.log_bayes / seen.trigger.snr**2,
    ),
    "cluster_size": Feature("pixels", lambda seen: seen.trigger.cluster.size),
    "snr": Feature("the trigger's, capped at 20", lambda seen: min(seen.trigger.snr, SNR_CAP)),
    "partner_snr": Feature(
        "in quadrature, capped at 20", lambda seen: np.minimum(seen.partner_snr, SNR_CAP), +1
    ),
    "partner_excess": Feature("their energy that the waveform leaves", _partner_excess),
    "sky_coherence": Feature("ln C", lambda seen: seen.pairs.log_coherence, +1),
    "unlike_gain": Feature("ln (1 + U / A)", lambda seen: seen.pairs.unlike_gain),
    "loudest_nearby": Feature(
        "the SNR of another trigger within 3 s, over this one's",
        lambda seen: seen.found.loudest_nearby / seen.trigger.snr,
        trend=-1,
    ),
}

BURST_INPUTS = np.dtype(
    [("eta0", np.float32), ("log_ratio", np.float32), ("burst", np.float32, len(BURST_FEATURES))]
)


def fixed_cuts(inputs: np.ndarray) -> np.ndarray:
    """Return eta0, or zero for records that fail cuts like those that cWB made before its trees."""
    seen = dict(zip(BURST_FEATURES, inputs["burst"].T, strict=True))
    is_coherent = (seen["network_correlation"] > 0.7) & (seen["chisq"] < 2.5)
    is_shared = seen["partner_share"] > 0.15
    is_scattering = seen["central_frequency"] < 48
    is_blip = (seen["chirplet_width"] > 0.3) & (seen["chirp_share"] < 0.1)
    return inputs["eta0"] * (is_coherent & is_shared & ~is_scattering & ~is_blip)
