"""Strain files that cost as much to read as the challenge's."""

import h5py
import numpy as np


def write_like_the_challenge(strain, path):
    """Its generator leaves the chunks to h5py, and asks for shuffling and gzip's level 9.

    Our noise is made in single precision, so its spare bits are filled: it would compress to half.
    """
    with h5py.File(path, "w") as file:
        for series in strain:
            samples = series.read(0, series.length)
            samples *= 1 + 1e-7 * np.random.default_rng(0).random(len(samples))
            file.create_dataset(
                f"{series.detector}/{series.start:.0f}", data=samples, compression=9, shuffle=True
            ).attrs.update(start_time=float(series.start), delta_t=1 / series.rate)
