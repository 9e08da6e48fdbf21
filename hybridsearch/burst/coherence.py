"""The energy that the detectors share in a cluster of pixels, as cWB measures it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hybridsearch.burst.candidates import Candidates

# The share of a real burst's coherent energy that may seem incoherent: the detectors see different
# mixtures of its two polarisations, through different noise spectra.
_MISMATCH = 0.1


@dataclass(frozen=True, eq=False)
class Coherence:
    """The best waveform for all detectors, at any relative amplitudes and phases, in each pair."""

    coherent_energy: np.ndarray  # E_c, the part of its SNR² that comes from the cross terms
    null_energy: np.ndarray  # what it leaves
    degrees: int  # of freedom of that
    power: np.ndarray  # (n, detectors), the mean in each detector's pixels

    @classmethod
    def of(cls, found: Candidates) -> Self:
        """Measure pairs by the matrix of the detectors' inner products over the trigger's cluster.

        Its largest eigenvalue is the energy of the best waveform, and the rest are null energy.
        """
        cluster, samples = found.trigger.cluster, found.pairs.sample
        own = cluster.pixels_of(found.frames[0].around(samples[:1, 0])).repeat(len(samples), axis=0)
        partners = [
            cluster.pixels_of(frames.around(at))
            for frames, at in zip(found.frames[1:], samples.T[1:], strict=True)
        ]
        pixels = np.stack([own, *partners], axis=1).astype(complex)
        products = pixels @ pixels.conj().mT
        energies = products.diagonal(axis1=1, axis2=2).real
        eigenvalues, eigenvectors = np.linalg.eigh(products)
        incoherent = np.sum(np.abs(eigenvectors[..., -1]) ** 2 * energies, axis=1)
        return cls(
            coherent_energy=np.maximum(eigenvalues[:, -1] - incoherent, 0),
            null_energy=eigenvalues[:, :-1].sum(axis=1),
            degrees=len(partners) * cluster.size,
            power=energies / cluster.size,
        )

    @property
    def chisq(self) -> np.ndarray:
        """The null energy over what noise and a real burst would leave."""
        return self.null_energy / (self.degrees + _MISMATCH * self.coherent_energy)

    @property
    def network_correlation(self) -> np.ndarray:
        """E_c over itself plus the null energy that noise does not explain."""
        excess = np.maximum(self.null_energy - self.degrees, 0)
        return self.coherent_energy / (self.coherent_energy + excess + 1e-9)

    @property
    def eta0(self) -> np.ndarray:
        """sqrt(E_c / (1 + chi² (max(1, chi²) - 1))), as in Mishra et al. (arXiv:2201.01495)."""
        chisq = self.chisq
        return np.sqrt(self.coherent_energy / (1 + chisq * (np.maximum(chisq, 1) - 1)))
