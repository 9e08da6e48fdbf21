"""The operations on large arrays that a device must provide.

The search's stages call only these, so they run unchanged on a CPU or a GPU. An operation holds
arithmetic and no policy: every threshold, window and filter is an argument.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

Array = Any  # an array on the device; callers may only take its shape, or slice its first axis
SWEEP = 512  # frequency bins in each filter of `FilterSets`, and so samples in its output
ENTRIES = 16  # entries of the sky dictionary in a bundle, which a coherent sum takes or drops whole
NO_FADE = np.ones(0)
NO_BASIS = np.ones((0, 0), np.float32)


class Waves(NamedTuple):
    """Frequency-domain waveforms, amplitude * exp(i angle), known at a few frequency nodes.

    Amplitude and angle are each interpolated linearly from the nodes onto a dense grid.
    """

    amplitude: np.ndarray  # (waveforms, nodes), float32
    angle: np.ndarray  # (waveforms, nodes), float32, the unwrapped phase in rad
    below: np.ndarray  # (bins,), the index of the node below each bin of the dense grid
    share: np.ndarray  # (bins,), how far the bin lies towards the next node, from 0 to 1


class FilterSets(NamedTuple):
    """Equally large sets of filters, such as sub-banks, that are applied a whole set at a time."""

    table: Array  # laid out as the back end likes
    size: int  # filters in each set
    # If there is a basis, the table holds coordinates in it, and each filter is made as it is used.
    basis: Array = NO_BASIS  # (SWEEP, terms): those of the amplitude, then of the angle in turns
    amplitude_terms: int = 0


class BandWindows(NamedTuple):
    """Windows of a complex series that holds one frequency band, for `Backend.join_bands`."""

    series: Array
    starts: np.ndarray  # (windows,), the first sample of each
    size: int  # samples in a window
    bins: range  # of a window's spectrum, that are kept
    coordinates: np.ndarray  # (windows, terms), float32
    basis: np.ndarray  # (terms, len(bins)), float32; `coordinates @ basis` is an angle in rad


class Backend(ABC):
    """A device, with the operations that the search runs on it.

    An `Array` is on the device and a NumPy array on the host. Both are in single precision unless
    stated. Fourier transforms are not normalised in either direction, and a series is taken as zero
    beyond its ends. Long series are filtered by overlap-save, in blocks of any size; all other
    transforms have a size that is a power of two, up to 4,096.
    """

    name: str
    batch_factor: int  # the size of its batches, over that which suits a CPU's cache

    def batches(self, count: int, size: int) -> Iterator[slice]:
        """Yield slices that cover `count` items, in batches that suit this device.

        `size` is the batch that suits a CPU's cache. No items give one empty slice.
        """
        step = size * self.batch_factor
        return (slice(first, min(first + step, count)) for first in range(0, count or 1, step))

    def most_workers(self, filters: int) -> int | None:
        """Return how many processes fit in the device's memory, or None if there is no limit.

        Each process is taken to hold so many `filters` in `FilterSets`.
        """
        return None

    @abstractmethod
    def to_device(self, array: np.ndarray) -> Array:
        """Return an array on the device. It may share its memory with the one given."""

    @abstractmethod
    def to_host(self, array: Array) -> np.ndarray:
        """Return a NumPy array. It may share its memory with the one given."""

    @abstractmethod
    def block_spectra(
        self,
        series: Array,
        size: int,
        keep: range,
        response: np.ndarray,
        offset: float = 0,
        fade: np.ndarray = NO_FADE,
        count: int | None = None,
    ) -> Array:
        """Cut a real series into overlapping blocks, and return their filtered spectra.

        This is the first half of overlap-save filtering. `real_series` or `complex_series` is the
        second. The result has the shape (blocks, len(response)).

        Parameters
        ----------
        series
            Shape (samples,). If it is in double precision, so are the transforms.
        size
            The number of samples in a block.
        keep
            The samples of a block that the filter leaves uncorrupted. Those of successive blocks
            follow each other without a gap, from the start of the series.
        response
            The filter's frequency response in the lowest bins. Higher bins are dropped.
        offset
            A constant that is first subtracted from the series.
        fade
            A rising taper that then multiplies the series from each end inwards.
        count
            The number of blocks, if not as many as cover the series.
        """

    @abstractmethod
    def real_series(self, spectra: Array, size: int, keep: range, length: int) -> Array:
        """Return the real series, shape (length,), whose blocks have these spectra.

        Each block is transformed back to `size` samples, and its samples `keep` are joined to those
        of the last. A smaller `size` than in `block_spectra` lowers the sample rate.
        """

    @abstractmethod
    def complex_series(
        self, spectra: Array, filters: Array, keep: range, length: int, first_bin: int = 0
    ) -> Array:
        """Return the complex series that each of several filters makes of the blocks' spectra.

        `filters` has the shape (filters, size). So many bins of each block, from `first_bin` on,
        are filtered, transformed back and joined as in `real_series`. The filters' outputs follow
        each other in one array of shape (filters * length,).
        """

    @abstractmethod
    def periodograms(self, series: Array, window: np.ndarray, first: int, count: int) -> np.ndarray:
        """Return |FFT(window * frame)|² for `count` half-overlapping frames of a real series.

        The first frame begins at sample `first`. The shape is (count, len(window) // 2 + 1).
        """

    @abstractmethod
    def equalise(
        self, series: Array, window: np.ndarray, gain: np.ndarray, shares: np.ndarray
    ) -> Array:
        """Return a real series after a filter that changes slowly with time.

        The series is cut into half-overlapping frames, the first centred on sample 0. Frame i is
        multiplied by the window, filtered with the response `gain[i] @ shares`, multiplied by the
        window again, and added to the result.

        Parameters
        ----------
        gain
            The gain of each frequency band in each frame, shape (frames, bands).
        shares
            The weight of each band in each bin, shape (bands, len(window) // 2 + 1).
        """

    @abstractmethod
    def spectra(self, series: Array, starts: np.ndarray, size: int, bins: range) -> Array:
        """Return the spectra of `size` samples of a complex series from each of the `starts`.

        Only the frequency `bins` are kept, so the shape is (len(starts), len(bins)).
        """

    @abstractmethod
    def add_spectra(
        self,
        spectra: Array,
        which: np.ndarray,
        series: Array,
        starts: np.ndarray,
        factors: np.ndarray,
        factor_index: np.ndarray,
    ) -> Array:
        """Return spectra to which those of a narrower band have been added.

        With m = `factors.shape[1]`, result i is `spectra[which[i]]` plus, in its lowest m bins,

            factors[factor_index[i]] * FFT(series[starts[i] : starts[i] + m])

        The shape is (len(which), spectra.shape[1]).
        """

    @abstractmethod
    def join_bands(self, bands: Sequence[BandWindows], gain: np.ndarray, bins: int) -> Array:
        """Return spectra that are put together from bands, shape (windows, bins).

        The bands follow each other up to the last bin, with zeros below the first. Each gives

            gain[i] * exp(1j * coordinates[i] @ basis) * FFT(series[starts[i] :][:size])[bins]
        """

    @abstractmethod
    def waves(self, waves: Waves) -> Array:
        """Return the complex waveforms on their dense grid, shape (waveforms, bins)."""

    @abstractmethod
    def correlate(
        self, spectra: Array, filters: Array, filter_index: np.ndarray, size: int, keep: range
    ) -> Array:
        """Return the output z of a matched filter for each spectrum, shape (spectra, len(keep)).

            z[i] = IFFT(spectra[i] * filters[filter_index[i]])[keep]

        The product is padded with zeros to `size` bins, which sets the sample rate of z. The
        filters are not conjugated here.
        """

    @abstractmethod
    def loudest(
        self,
        z: Array,
        series_index: np.ndarray,
        starts: np.ndarray,
        count: int,
        half_sample_taps: np.ndarray,
    ) -> np.ndarray:
        """Return the greatest |z|² in each of n time windows, to half a sample; shape (n,).

        The greatest whole sample is found first, and z is interpolated only to each side of it.

        Parameters
        ----------
        z
            Complex SNR series, shape (series, samples).
        series_index, starts
            The series that each window lies in, and its start in half samples; shape (n,).
        count
            The length of the windows, in half samples.
        half_sample_taps
            The filters that give z half a sample earlier and later, shape (2, taps).
        """

    @abstractmethod
    def band_sums(
        self,
        spectra: Array,
        filters: Array,
        filter_index: np.ndarray,
        edges: np.ndarray,
        shifts: np.ndarray,
    ) -> np.ndarray:
        """Return the complex SNR in each frequency band, from which a chi-squared is formed.

        For spectrum i, shift s and band b, this is the sum of

            spectra[i, f] * filters[filter_index[i], f] * shifts[s, f]

        over the bins f from `edges[i, b]` up to `edges[i, b + 1]`. Each of the `shifts` is a factor
        exp(2 pi i f t) that selects a time t. The shape is (spectra, shifts, bands).
        """

    @abstractmethod
    def pack(self, filters: Callable[[int], Waves], sets: int) -> FilterSets:
        """Lay out sets of filters on the device, for `snr_series` and `peaks`.

        `filters(i)` gives set i of `sets`. All have as many filters, on one grid of `SWEEP` bins.
        """

    def pack_expansions(
        self, amplitude: tuple[np.ndarray, np.ndarray], angle: tuple[np.ndarray, np.ndarray]
    ) -> FilterSets:
        """Do as `pack`, for filters that are too many to hold and so are made as they are used.

        The amplitude and the angle are each `coordinates @ basis`, and are given as those two
        arrays, of shapes (sets, filters, terms) and (terms, SWEEP).
        """
        coordinates = np.concatenate([amplitude[0], angle[0]], axis=2, dtype=np.float32)
        basis = np.vstack([amplitude[1], angle[1] / (2 * np.pi)], dtype=np.float32).T
        # Two coordinates take the place of one bin of a filter.
        in_pairs = np.pad(coordinates, ((0, 0), (0, 0), (0, basis.shape[1] % 2)))
        table, basis = self._pack_coordinates(in_pairs.view(np.complex64), basis)
        return FilterSets(table, coordinates.shape[1], basis, len(amplitude[1]))

    @abstractmethod
    def _pack_coordinates(self, pairs: np.ndarray, basis: np.ndarray) -> tuple[Array, Array]:
        """Return `FilterSets.table` and `basis`, for coordinates as (sets, filters, pairs)."""

    @abstractmethod
    def snr_series(
        self,
        spectra: Array,
        filters: FilterSets,
        sets: np.ndarray,
        kept: np.ndarray,
        scale: np.ndarray,
        start: int,
        matrix: np.ndarray,
    ) -> Array:
        """Return a short SNR series for chosen filters of a set, shape (spectra, chosen, times).

        With z = IFFT(`spectra[i]` * filter `kept[i, k]` of set `sets[i]`), result (i, k) is

            scale[i, k] * z[start : start + len(matrix)] @ matrix

        Parameters
        ----------
        spectra
            Shape (spectra, SWEEP).
        kept, scale
            The chosen filters' indices within their set, and their normalisations; shape (spectra,
            chosen).
        matrix
            The interpolation from samples of z to the times wanted, shape (samples, times).
        """

    @abstractmethod
    def peaks(
        self,
        spectra: Array,
        filters: FilterSets,
        sets: np.ndarray,
        halfway: np.ndarray,
        keep: range,
        bin_size: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the peak |z|² of every filter of a set in each time bin, and where it lies.

        Here z = IFFT(`spectra[i]` * filter), for each filter of set `sets[i]`. Both results have
        the shape (spectra, time bins, filters.size). A peak's place is in half samples from the
        start of its bin.

        Parameters
        ----------
        spectra
            Shape (spectra, SWEEP).
        halfway
            For each filter, the number c that interpolates z[t + 1/2] as
            z[t] conj(c) + z[t + 1] c; shape (sets, filters.size).
        keep, bin_size
            The samples of z that are searched, and how many of them make a time bin.
        """

    @abstractmethod
    def coherent_sums(
        self,
        table: np.ndarray,
        offsets: np.ndarray,
        sensitivity: np.ndarray,
        log_prior: np.ndarray,
        first: Array,
        which: np.ndarray,
        others: Sequence[Array],
        depth: float,
        x2_floor: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return ln B for n candidates, and where the largest term of each sum lies.

        `coincidence/bayes_factor.py` gives the sum. It runs over templates, times in the first
        detector, delays to the others, and the entries of the sky dictionary at each delay. A
        term's exponent is ln p + x²/2, for the template's prior p and the coherent SNR x. The
        second result, shape (n, 3), has the indices of the template, the time and the delay at
        which that exponent is largest.

        Parameters
        ----------
        table
            The dictionary in bundles of `ENTRIES`, equally many at each delay; shape (bundles, 2
            detectors + 1, ENTRIES). The second axis has the real parts of the responses, their
            imaginary parts, and the weight.
        offsets
            What each delay adds to a time index of `first` to give one of `others`, shape (delays,
            detectors - 1).
        sensitivity, log_prior
            Shapes (n, detectors) and (n, templates).
        first, which
            `first[which]` is the first detector's complex SNR, shape (n, templates, times).
        others
            Each other detector's complex SNR, shape (n, templates, more times).
        depth
            A bundle is left out if its exponents are all this far below the largest.
        x2_floor
            In the factor 1/x⁵, x² is the largest in the bundle, or this if that is more.
        """
