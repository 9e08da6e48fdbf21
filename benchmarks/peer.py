"""Time the peer, `pycbc_inspiral`, with the reference bank and its challenge settings.

    HYBRIDSEARCH_DATA=... python benchmarks/peer.py

Two runs on the same noise differ only in the number of templates, so start-up, conditioning and
the PSD cancel: the peer is charged for filtering alone. It needs the `benchmark` extra.
"""

import os
import resource
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.files import open_hdf
from hybridsearch.physics.noise_curves import noise_curve

BANK = "banks/pycbc_7_50_match97.hdf"  # within the reference data
DETECTORS = 2
START, DURATION, PAD = 1_238_205_077, 2048, 8  # s; the high-pass filter consumes the padding
RATE = 2048  # Hz
CHANNEL = "H1:NOISE"
CURVE = "aLIGOZeroDetHighPower"  # dataset 1's
SETTINGS = f"""
    --processing-scheme mkl:1 --fft-backends mkl
    --channel-name {CHANNEL} --gps-start-time {START} --gps-end-time {START + DURATION}
    --pad-data {PAD} --sample-rate {RATE} --strain-high-pass 15 --low-frequency-cutoff 20
    --segment-length 512 --segment-start-pad 32 --segment-end-pad 16
    --psd-estimation median --psd-segment-length 16 --psd-segment-stride 8
    --psd-num-segments 63 --psd-inverse-length 16
    --approximant IMRPhenomD --snr-threshold 4 --cluster-function symmetric --cluster-window 1
    --chisq-bins 16 --chisq-snr-threshold 5.25
"""


@dataclass(frozen=True)
class PeerCost:
    """What the peer's filtering costs on one core."""

    cpu_per_second: float  # CPU s per second of two-detector data, for the whole bank
    template_rate: float  # templates times seconds of one detector's data, per CPU s

    def __str__(self) -> str:
        return (
            f"pycbc_inspiral: {1e3 * self.cpu_per_second:.0f} ms of CPU per second of "
            f"two-detector data ({self.template_rate:,.0f} template-seconds per second)"
        )


def time_peer(bank: Path | None = None, sizes: tuple[int, int] = (20, 820)) -> PeerCost:
    """The marginal cost between two random subsets of `bank`, scaled to all of it.

    The default bank is the reference one, found through HYBRIDSEARCH_DATA. The default sizes
    differ by enough that the scatter of the start-up time is a few per cent of the difference.
    """
    rng = np.random.default_rng(0)
    with open_hdf(bank or _reference_bank()) as file:
        columns = {name: file[name][:] for name in file}
    order = rng.permutation(len(columns["mass1"]))
    if not 0 < sizes[0] < sizes[1] <= len(order):
        raise InputError(f"cannot take {sizes} templates; give rising sizes up to {len(order)}")

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write_noise(folder / "noise.hdf", rng)
        costs = []
        for size in sizes:
            with h5py.File(folder / "bank.hdf", "w") as file:
                file.attrs["parameters"] = list(columns)
                file.update({name: column[order[:size]] for name, column in columns.items()})
            costs.append(_run(folder, size))
        with h5py.File(folder / "triggers.hdf") as file:
            analysed = np.sum(file["H1/search/end_time"][:] - file["H1/search/start_time"][:])

    rate = float((sizes[1] - sizes[0]) * analysed / (costs[1] - costs[0]))
    return PeerCost(DETECTORS * len(order) / rate, rate)


def _reference_bank() -> Path:
    if "HYBRIDSEARCH_DATA" not in os.environ:
        raise InputError("HYBRIDSEARCH_DATA is unset; point it at the reference data")
    return Path(os.environ["HYBRIDSEARCH_DATA"]) / BANK


def _write_noise(path: Path, rng: np.random.Generator) -> None:
    """Gaussian noise above 15 Hz, in the layout that `--hdf-store` reads."""
    length = (DURATION + 2 * PAD) * RATE
    frequencies = np.fft.rfftfreq(length, 1 / RATE)
    psd = np.where(frequencies >= 15, noise_curve(CURVE)(frequencies), 0)
    spectrum = np.fft.rfft(rng.standard_normal(length)) * np.sqrt(psd * RATE / 2)
    with h5py.File(path, "w") as file:
        file[f"{CHANNEL}/0"] = np.fft.irfft(spectrum)
        file[f"{CHANNEL}/segments/start"] = [START - PAD]
        file[f"{CHANNEL}/segments/end"] = [START + DURATION + PAD]


def _run(folder: Path, templates: int) -> float:
    """CPU seconds of one run, once MKL's own log shows that it did the filtering."""
    program = shutil.which("pycbc_inspiral", path=sysconfig.get_path("scripts"))
    if program is None:
        raise InputError("pycbc_inspiral is missing; pip install 'hybridsearch[benchmark]'")
    files = ["--hdf-store", "noise.hdf", "--bank-file", "bank.hdf", "--output", "triggers.hdf"]
    threads = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")}
    before = _children_cpu()
    run = subprocess.run(
        [program, *SETTINGS.split(), *files],
        cwd=folder,
        env=os.environ | threads | {"MKL_VERBOSE": "1"},
        capture_output=True,
        text=True,
    )
    cost = _children_cpu() - before
    # PyCBC 2.10 with NumPy 2.4 fails on a note of its own speed, after its triggers are written.
    if run.returncode and "float(time_ratio)" not in run.stderr:
        raise RuntimeError(f"pycbc_inspiral failed; is `mkl` installed?\n{run.stderr[-2000:]}")
    # MKL logs a single-precision, complex, backward transform as FFT(scb...).
    if run.stdout.count("MKL_VERBOSE FFT(scb") < templates:
        raise RuntimeError("pycbc_inspiral did not filter with MKL, so its time would be unfair")
    return cost


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    try:
        print(time_peer())
    except InputError as error:
        sys.exit(f"error: {error}")
