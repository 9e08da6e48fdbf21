"""Time a second peer, the `matchedfilter` package's hierarchical search, in Gaussian noise.

    python benchmarks/peer_fir.py [THRESHOLD ...]

A neutron-star template filters the data, short "ratio" filters turn its output into that of its
neighbours, and shorter ones turn each of those into hundreds more. The package brings no bank, so
the ratios here are random changes of chirp time, in a tree as large as its authors benchmark.

It is charged for those three levels alone, once it has tuned itself: not for reading,
conditioning, designing the filters, chi-squared, coincidence or ranking. It needs the `benchmark`
extra.
"""

import argparse
import os
import statistics
import tempfile
import time

import numpy as np
from peer import DETECTORS, RATE, SEARCHES, PeerCost

from hybridsearch.physics.noise_curves import noise_curve

BLOCK, START_PAD, END_PAD = 512, 120, 16  # s, as in the package's own benchmark
F_LOWER, F_UPPER = 24, 1000  # Hz
CHIRP_TIME = 100.0  # s from F_LOWER, of the first template: 1.4 + 1.4 solar masses
MIDDLES, MIDDLE_TAPS = 12, 2001
LEAVES, LEAF_TAPS = 400, 251  # below each middle template
FALSE_DISMISSAL = 1e-3  # the share of signals at the threshold that its coarse tests may lose
WARM_UP, TIMED = 6, 12  # blocks
TEST_SNR = 12
FREQUENCIES = np.fft.rfftfreq(BLOCK * RATE, 1 / RATE)


def chirp(frequencies, chirp_time):
    """Return exp(-i phase) of a Newtonian chirp that takes `chirp_time` seconds from F_LOWER."""
    ratio = np.maximum(frequencies / F_LOWER, 1e-3)
    phase = np.where(ratio > 1, 0.6 * ratio ** (-5 / 3), 1.6 - ratio)  # no further delay below
    return np.exp(-2j * np.pi * F_LOWER * chirp_time * phase)


def ratio_filter(chirp_time, taps):
    """Return the complex taps, of unit gain, that lengthen a template by `chirp_time` seconds."""
    frequencies = np.fft.fftfreq(8 * RATE, 1 / RATE)
    gain = np.interp(frequencies, [0, F_LOWER, F_UPPER, RATE / 2], [0, 1, 1, 0])
    impulse = np.fft.ifft(gain * chirp(frequencies, chirp_time))
    return np.roll(impulse, taps // 2)[:taps]


def build_search(threshold, rng):
    """Return the search, and the spectrum of its last template, which has unit norm."""
    from matchedfilter.search import HierarchicalSearch, Inner, Leaf, Root

    band = np.searchsorted(FREQUENCIES, [F_LOWER, F_UPPER])
    in_band = FREQUENCIES[slice(*band)]
    power = np.zeros(len(FREQUENCIES))
    power[slice(*band)] = in_band ** (-7 / 3) / noise_curve("O3")(in_band)
    power /= power.sum()

    middles = []
    for middle_time in np.linspace(-0.4, 0.4, MIDDLES) * MIDDLE_TAPS / RATE:
        leaf_times = rng.uniform(-0.3, 0.3, LEAVES) * LEAF_TAPS / RATE
        taps = np.array([ratio_filter(each, LEAF_TAPS) for each in leaf_times], np.complex64)
        leaf = Leaf(taps, np.full(LEAVES, LEAF_TAPS))
        real_taps = 2 * ratio_filter(middle_time, MIDDLE_TAPS).real  # its fastest form
        middles.append(Inner(real_taps.astype(np.float32), children=[leaf]))

    first = np.sqrt(power) * chirp(FREQUENCIES, CHIRP_TIME)
    root = Root(first, band, middles, profile=(power[::32], 32 / BLOCK))
    options = {"engine": "hier", "false_dismissal": FALSE_DISMISSAL, "binsize": RATE}
    search = HierarchicalSearch([root], threshold, leaf_options=options)
    return search, first * chirp(FREQUENCIES, middle_time + leaf_times[-1])


def search_block(search, rng, signal=0):
    """Return the CPU seconds for one block of each detector's whitened noise, and its peaks."""
    from matchedfilter.search import BlockInput

    noise = rng.standard_normal((DETECTORS, 2 * len(FREQUENCIES)), np.float32).view(np.complex64)
    valid = [(START_PAD * RATE, (BLOCK - END_PAD) * RATE)]
    inputs = {
        str(number): BlockInput([(own + signal).astype(np.complex64)], valid, lambda *_: 1.0)
        for number, own in enumerate(noise)
    }
    snr, start = [], time.process_time()
    search.run(inputs, on_peaks=lambda found: snr.extend(p.snr for p in found.peaks.values()))
    return time.process_time() - start, np.abs(np.concatenate(snr))


def time_fir(threshold=6.0):
    """Return the median cost of a block, scaled to the neutron-star bank's size."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MF_COST_FILE"] = f"{folder}/costs.json"  # without one it tunes less
        search, template = build_search(threshold, rng)
        seconds = [search_block(search, rng)[0] for _ in range(WARM_UP + TIMED)][WARM_UP:]
        signal = TEST_SNR * template * np.exp(-2j * np.pi * FREQUENCIES * BLOCK / 2)
        loudest = search_block(search, rng, signal)[1].max(initial=0)
    if abs(loudest - TEST_SNR) > 3:
        raise RuntimeError(f"a signal of SNR {TEST_SNR} gave {loudest:.1f}; the filters are wrong")

    work = MIDDLES * LEAVES * DETECTORS * (BLOCK - START_PAD - END_PAD)
    program = f"matchedfilter at SNR {threshold:g}"
    return PeerCost(program, SEARCHES["bns"].templates, work / statistics.median(seconds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("thresholds", nargs="*", type=float, default=[6.0], metavar="THRESHOLD")
    for threshold in parser.parse_args().thresholds:
        print(time_fir(threshold), flush=True)
