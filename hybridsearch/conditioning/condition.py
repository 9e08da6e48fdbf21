"""The conditioning steps in order."""

from dataclasses import dataclass, replace

import numpy as np

from hybridsearch.backend.base import Array, Backend
from hybridsearch.conditioning.drift import Drift, correct_drift
from hybridsearch.conditioning.live_band import typical_level
from hybridsearch.conditioning.ramps import fade_ends
from hybridsearch.conditioning.recolouring import is_white, recolour
from hybridsearch.conditioning.spectrum import NO_HOLES, estimate_psd
from hybridsearch.conditioning.transients import MergerTest, remove_glitches
from hybridsearch.conditioning.units import known_scale
from hybridsearch.conditioning.whitening import Whitener
from hybridsearch.physics.band import Band
from hybridsearch.strain.segments import runs, union

EDGE = 2.5  # s at each end of the data that filters corrupt, and that are not searched
_ZEROED = 1.5  # s at each end in which the whitened strain is set to zero
_FADED = 2.0  # s from each end by which it has risen to its full size
_INPAINTING_ROUNDS = 8  # over gaps that lie within the whitening filter's reach of each other


@dataclass(frozen=True, eq=False)
class Conditioned:
    """One detector's strain, ready to be filtered."""

    white: np.ndarray  # float32, with the spectrum of white noise of unit variance in the band
    on_device: Array  # the same samples, where the back end can read them
    whitener: Whitener
    asd: float  # the typical ASD, in strain per root Hz
    drift: Drift
    holes: np.ndarray  # (n, 2), first and stop samples of what was inpainted to remove glitches
    gaps: np.ndarray  # (n, 2), likewise of what was inpainted because the input lacked it
    was_white: bool  # whether the input had been whitened already
    calibrated: bool  # whether `asd` is as measured, with no guess at the units or the whitening

    @property
    def band(self) -> Band:
        return self.whitener.band

    @property
    def sample_rate(self) -> int:
        return self.band.sample_rate

    @property
    def missing(self) -> np.ndarray:
        """The first and stop samples of all that holds no strain, including the time before it."""
        return union([before_the_data(self.band), *self.holes, *self.gaps])

    def crop(self, first: int, stop: int) -> "Conditioned":
        """Return the samples from `first`, a multiple of `drift.hop`, up to `stop`."""

        def cropped(segments: np.ndarray) -> np.ndarray:
            overlapping = segments[(segments[:, 1] > first) & (segments[:, 0] < stop)]
            return np.clip(overlapping, first, stop) - first

        return replace(
            self,
            white=self.white[first:stop],
            on_device=self.on_device[first:stop],
            drift=self.drift.starting_at(first),
            holes=cropped(self.holes),
            gaps=cropped(self.gaps),
        )


def condition(
    backend: Backend,
    strain: Array,
    scale: float,
    band: Band,
    merger_test: MergerTest,
    gaps: np.ndarray = NO_HOLES,
) -> Conditioned:
    """Whiten strain, inpaint its gaps and loud glitches, and divide out the drift of its noise.

    Parameters
    ----------
    strain, scale
        What `resample` returns for this band: the samples, and the factor that gives strain.
    merger_test
        Says which loud transients may be mergers, and so must be kept.
    gaps
        The first and stop samples of what the input lacked, shape (n, 2).
    """
    psd = _psd_between_fades(backend, strain, band, gaps)
    # A high-pass can leave a flat spectrum too, but it leaves the numbers the size of strain.
    is_strain = known_scale(np.sqrt(typical_level(psd)) * scale) == 1
    was_white = not is_strain and is_white(psd)
    if was_white:
        coloured, scale = recolour(backend.to_host(strain), band.sample_rate, psd)
        strain = backend.to_device(coloured)
        psd = _psd_between_fades(backend, strain, band, gaps)

    whitener = Whitener.from_psd(psd, band)
    white = backend.to_host(whitener.whiten(backend, strain))
    _inpaint_gaps(white, whitener, gaps)
    faded = band.even_samples(_FADED)
    fade_ends(white, band.even_samples(_ZEROED), faded)
    in_hole, in_merger = remove_glitches(white, whitener, merger_test)

    is_noise = ~(in_hole | in_merger)
    for first, stop in ((0, faded), *gaps, (-faded, None)):
        is_noise[first:stop] = False
    steady, drift = correct_drift(backend, backend.to_device(white), is_noise, whitener)
    return Conditioned(
        white=backend.to_host(steady),
        on_device=steady,
        whitener=whitener,
        asd=whitener.asd * scale,
        drift=drift,
        holes=runs(in_hole),
        gaps=gaps,
        was_white=was_white,
        calibrated=not was_white,
    )


def before_the_data(band: Band, first: int = 0) -> tuple[float, float]:
    """Return the samples before whitened strain that begins at sample `first` has faded in."""
    return -np.inf, first + band.even_samples((_ZEROED + _FADED) / 2)


def _psd_between_fades(backend: Backend, strain: Array, band: Band, gaps: np.ndarray) -> np.ndarray:
    """Return the PSD without the second at each end over which `resample` fades the strain."""
    second = band.sample_rate
    return estimate_psd(backend, strain[second:-second], band, gaps - second)


def _inpaint_gaps(white: np.ndarray, whitener: Whitener, gaps: np.ndarray) -> None:
    """Inpaint each gap in place, and those with neighbours again, as each disturbs the others."""
    before_neighbour = np.flatnonzero(gaps[1:, 0] - gaps[:-1, 1] < whitener.reach)
    crowded = gaps[np.union1d(before_neighbour, before_neighbour + 1)]
    for first, stop in (*gaps, *np.tile(crowded, (_INPAINTING_ROUNDS, 1))):
        whitener.inpaint(white, first, stop)
