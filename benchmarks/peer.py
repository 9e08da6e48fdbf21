"""Time the peer, `pycbc_inspiral`, on a bank of black holes and on one of neutron stars.

    HYBRIDSEARCH_DATA=... python benchmarks/peer.py [bbh] [bns]

Two runs on the same noise differ only in the number of templates, so start-up, conditioning and
the PSD cancel: the peer is charged for filtering alone. It needs the `benchmark` extra.
"""

import argparse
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

DETECTORS = 2
START, PAD = 1_238_205_077, 8  # s; the high-pass filter consumes the padding
RATE = 2048  # Hz
CHANNEL = "H1:NOISE"
CURVE = "aLIGOZeroDetHighPower"  # dataset 1's
PARAMETERS = ("mass1", "mass2", "spin1z", "spin2z")
SETTINGS = f"""
    --processing-scheme mkl:1 --fft-backends mkl
    --channel-name {CHANNEL} --gps-start-time {START}
    --pad-data {PAD} --sample-rate {RATE} --strain-high-pass 15 --segment-end-pad 16
    --psd-estimation median --psd-segment-length 16 --psd-segment-stride 8
    --psd-num-segments 63 --psd-inverse-length 16
    --snr-threshold 4 --cluster-function symmetric --cluster-window 1
    --chisq-bins 16 --chisq-snr-threshold 5.25
"""


@dataclass(frozen=True)
class PeerSearch:
    """A search for the peer to make."""

    bank: str  # within the reference data
    templates: int  # to which the cost is scaled
    sizes: tuple[int, int]  # of the two runs; start-up scatters by a few per cent of the difference
    duration: int  # s
    options: str


SEARCHES = {
    # PyCBC's entry to the challenge.
    "bbh": PeerSearch(
        "banks/pycbc_7_50_match97.hdf",
        templates=4_254,
        sizes=(20, 820),
        duration=2048,
        options="--approximant IMRPhenomD --low-frequency-cutoff 20 "
        "--segment-length 512 --segment-start-pad 32",
    ),
    # The start pad holds the longest template, of 171 s, and half of the whitening filter.
    # Whole segments fill the duration, so no sample is filtered twice for want of data.
    "bns": PeerSearch(
        "banks/3ogc_bns.hdf",
        templates=250_000,
        sizes=(10, 410),
        duration=4 * (1024 - 180 - 16) + 180 + 16,
        options="--approximant SPAtmplt --order -1 --low-frequency-cutoff 24 "
        "--segment-length 1024 --segment-start-pad 180",
    ),
}


@dataclass(frozen=True)
class PeerCost:
    """What a peer's filtering costs on one core."""

    program: str
    templates: int
    template_rate: float  # templates times seconds of one detector's data, per CPU s

    @property
    def cpu_per_second(self) -> float:
        """CPU seconds per second of two-detector data, for all the templates."""
        return DETECTORS * self.templates / self.template_rate

    def __str__(self) -> str:
        return (
            f"{self.program}, {self.templates:,} templates: {1e3 * self.cpu_per_second:,.1f} ms of "
            f"CPU per second of two-detector data ({self.template_rate:,.0f} template-seconds "
            "per second)"
        )


def time_peer(search: PeerSearch = SEARCHES["bbh"]) -> PeerCost:
    """Return the marginal cost between two random subsets of the search's bank."""
    rng = np.random.default_rng(0)
    columns = read_bank(search.bank)
    order = rng.permutation(len(columns["mass1"]))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write_noise(folder / "noise.hdf", search.duration, rng)
        costs = []
        for size in search.sizes:
            with h5py.File(folder / "bank.hdf", "w") as file:
                file.attrs["parameters"] = list(columns)
                file.update({name: column[order[:size]] for name, column in columns.items()})
            costs.append(_run(search, folder, size))
        with h5py.File(folder / "triggers.hdf") as file:
            analysed = np.sum(file["H1/search/end_time"][:] - file["H1/search/start_time"][:])

    rate = np.diff(search.sizes) * analysed / np.diff(costs)
    return PeerCost("pycbc_inspiral", search.templates, rate.item())


def read_bank(name: str) -> dict[str, np.ndarray]:
    """Return the masses and spins of a bank in the reference data."""
    if "HYBRIDSEARCH_DATA" not in os.environ:
        raise InputError("HYBRIDSEARCH_DATA is unset; point it at the reference data")
    with open_hdf(Path(os.environ["HYBRIDSEARCH_DATA"]) / name) as file:
        return {parameter: file[parameter][:] for parameter in PARAMETERS}


def _write_noise(path: Path, duration: int, rng: np.random.Generator) -> None:
    """Gaussian noise above 15 Hz, in the layout that `--hdf-store` reads."""
    length = (duration + 2 * PAD) * RATE
    frequencies = np.fft.rfftfreq(length, 1 / RATE)
    psd = np.where(frequencies >= 15, noise_curve(CURVE)(frequencies), 0)
    spectrum = np.fft.rfft(rng.standard_normal(length)) * np.sqrt(psd * RATE / 2)
    with h5py.File(path, "w") as file:
        file[f"{CHANNEL}/0"] = np.fft.irfft(spectrum)
        file[f"{CHANNEL}/segments/start"] = [START - PAD]
        file[f"{CHANNEL}/segments/end"] = [START + duration + PAD]


def _run(search: PeerSearch, folder: Path, templates: int) -> float:
    """CPU seconds of one run, once MKL's own log shows that it did the filtering."""
    program = shutil.which("pycbc_inspiral", path=sysconfig.get_path("scripts"))
    if program is None:
        raise InputError("pycbc_inspiral is missing; pip install 'hybridsearch[benchmark]'")
    files = ["--hdf-store", "noise.hdf", "--bank-file", "bank.hdf", "--output", "triggers.hdf"]
    options = f"{SETTINGS} {search.options} --gps-end-time {START + search.duration}"
    threads = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")}
    before = _children_cpu()
    run = subprocess.run(
        [program, *options.split(), *files],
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("searches", nargs="*", metavar="SEARCH", help="bbh, bns (both)")
    names = parser.parse_args().searches or list(SEARCHES)
    if unknown := set(names) - set(SEARCHES):
        parser.error(f"there is no search {unknown.pop()}; give bbh or bns")
    try:
        for name in names:
            print(time_peer(SEARCHES[name]), flush=True)
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
