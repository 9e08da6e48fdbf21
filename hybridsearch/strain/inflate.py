"""Reading HDF5 samples, with libdeflate for gzip chunks, which it inflates faster than HDF5."""

import deflate
import h5py
import numba
import numpy as np


def read_samples(dataset: h5py.Dataset, first: int, stop: int) -> np.ndarray:
    """Return `dataset[first:stop]` as float64. Raise OSError where the file is damaged."""
    settings = dataset.id.get_create_plist()
    filters = [settings.get_filter(i)[0] for i in range(settings.get_nfilters())]
    if filters not in (
        [h5py.h5z.FILTER_DEFLATE],
        [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE],
    ):
        return dataset[first:stop].astype(np.float64, copy=False)

    size, shuffled = dataset.chunks[0], dataset.shuffle
    if stop - first < size:  # the command's own process reads no more, and need not start Numba
        return dataset[first:stop].astype(np.float64, copy=False)
    offsets = range(first - first % size, stop, size)
    chunks = np.empty((len(offsets), size), dataset.dtype)
    for offset, chunk in zip(offsets, chunks, strict=True):
        try:
            skipped_filters, packed = dataset.id.read_direct_chunk((offset,))
            raw = np.frombuffer(deflate.zlib_decompress(packed, chunk.nbytes), np.uint8)
            plain = not skipped_filters and raw.size == chunk.nbytes
        except (RuntimeError, OSError, MemoryError, deflate.DeflateError):
            # h5py asks for an arbitrary amount of memory if no chunk was ever written.
            plain = False
        if not plain:  # never written, stored unfiltered or damaged: HDF5 knows which
            piece = dataset[offset : offset + size]
            chunk[: len(piece)] = piece
        elif shuffled:
            _unshuffle(raw.reshape(-1, size), chunk.view(f"<u{chunk.itemsize}"))
        else:
            chunk.view(np.uint8)[:] = raw
    return chunks.ravel()[first - offsets[0] : stop - offsets[0]].astype(np.float64, copy=False)


@numba.njit(cache=True)
def _unshuffle(planes: np.ndarray, words: np.ndarray) -> None:
    """Make plane b the b-th byte of each little-endian word."""
    for start in range(0, len(words), 1024):  # so that the words stay in the nearest cache
        out = words[start : start + 1024]
        out[:] = 0
        for byte in range(len(planes)):
            plane, shift = planes[byte, start:], np.uint64(8 * byte)
            for i in range(len(out)):
                out[i] |= np.uint64(plane[i]) << shift
