"""Measure the speed of hybrid-simulate and its agreement with the challenge's generator."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
from threadpoolctl import threadpool_limits

from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.simulation.datasets import make_dataset
from hybridsearch.simulation.injections import InjectedSeries, Injections, optimal_snr
from hybridsearch.strain.series import ArraySeries

DURATION = 7200  # s; the challenge's generator needs 105 CPU seconds for this
PIECE = 720 * 2048  # samples read at once


def command(challenge: Path, options: str) -> None:
    """The whole command in a new process, with its start-up and its workers."""
    with tempfile.TemporaryDirectory() as folder:
        line = f"{options} --duration {DURATION} -b b.hdf -f f.hdf -i i.hdf".split()
        launcher = Path(__file__).resolve().parents[1] / "bin/hybrid-simulate"
        before = sum(os.times()[2:4])
        subprocess.run(
            [sys.executable, launcher, *line, "--psds", challenge / "psds"],
            cwd=folder,
            check=True,
            capture_output=True,
        )
        cpu = sum(os.times()[2:4]) - before
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
    print(f"hybrid-simulate {options}: {cpu:.1f} CPU s, {size / 1e6:.0f} MB")


def library(challenge: Path, number: int) -> None:
    dataset = make_dataset(number, DURATION, psds=challenge / "psds")
    curves = {
        s.detector: curve for s, curve in zip(dataset.background, dataset.curves, strict=True)
    }
    samples = np.ones(dataset.background[0].length)
    start = time.process_time()
    for series in dataset.background:
        for first in range(0, series.length, PIECE):
            series.read(first, first + PIECE)
    noise = time.process_time()
    for series in dataset.foreground:
        series.add_signals(samples, 0)
    signals = time.process_time()
    optimal_snr(dataset.injections, curves)
    each = 1e3 / len(dataset.injections)
    print(
        f"dataset {number}, both detectors: noise {1e3 * (noise - start) / DURATION:.3f} ms per s, "
        f"signal {(signals - noise) * each:.1f} ms, "
        f"optimal SNR {(time.process_time() - signals) * each:.2f} ms"
    )


def mismatch(a: np.ndarray, b: np.ndarray) -> float:
    return 1 - np.vdot(a, b).real / np.linalg.norm(a) / np.linalg.norm(b)


def agreement(challenge: Path, detector: str) -> None:
    with h5py.File(challenge / "sample/signals_only.hdf") as file:
        ((start, stored),) = file[detector].items()
        theirs = stored[:]
    silence = ArraySeries(detector, int(start), 2048, len(theirs), np.zeros_like(theirs))
    injections = Injections.read(challenge / "sample/injections.hdf")
    ours = InjectedSeries.of(silence, injections).read(0, len(theirs))
    f = np.fft.rfftfreq(len(ours), 1 / 2048)
    weight = (f >= 15) / np.sqrt(noise_curve(challenge / f"psds/{detector}/psd-1.hdf")(f))
    weighted = mismatch(np.fft.rfft(ours) * weight, np.fft.rfft(theirs) * weight)
    print(f"{detector} mismatch: {mismatch(ours, theirs):.1e}, noise-weighted {weighted:.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of reference data")
    challenge = parser.parse_args().data.resolve() / "challenge"
    for options in ("-d 1", "-d 3", "-d 3 --workers 1", "-d 3 --compress"):
        command(challenge, options)
    print(f"largest process: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3:.0f} MB")
    with threadpool_limits(1):
        for number in (1, 2, 3):
            library(challenge, number)
    for detector in ("H1", "L1"):
        agreement(challenge, detector)


if __name__ == "__main__":
    main()
