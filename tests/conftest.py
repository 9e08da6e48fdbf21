import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Banks that the tests prepare stay out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of public reference data."""
    if "HYBRIDSEARCH_DATA" not in os.environ:
        pytest.skip("HYBRIDSEARCH_DATA does not name the reference data")
    return Path(os.environ["HYBRIDSEARCH_DATA"]).resolve()


@pytest.fixture(scope="session")
def filters():
    """The shipped bank, ready to filter on the CPU."""
    from hybridsearch.backend.cpu import CpuBackend
    from hybridsearch.bank.bank import Bank
    from hybridsearch.filtering.short_templates import ShortFilters

    return ShortFilters(Bank.read().parts[0], CpuBackend())


@pytest.fixture(scope="session")
def long_bank(tmp_path_factory):
    """The file of a small bank of neutron stars, of 1.35 to 1.45 solar masses."""
    from hybridsearch.bank.build import build_bank
    from hybridsearch.bank.settings import BankSettings

    path = tmp_path_factory.mktemp("long") / "stars.hdf"
    build_bank(BankSettings(min_mass=1.35, max_mass=1.45, tail_mass=1.45)).write(path)
    return path


@pytest.fixture(scope="session")
def simulate():
    """A function that makes strain from GPS 1,240,000,000, as writable arrays.

    Each merger is (seconds from the start, mass1, mass2, network SNR).
    """
    import numpy as np

    from hybridsearch.evaluation.importance import network_snr
    from hybridsearch.physics.noise_curves import noise_curve
    from hybridsearch.physics.populations import POPULATIONS
    from hybridsearch.simulation.injections import InjectedSeries, Injections
    from hybridsearch.simulation.noise import GaussianNoise

    start, curve = 1_240_000_000, noise_curve("O3")

    def make(seconds, *mergers, seed=0, detectors=("H1", "L1")):
        strain = [GaussianNoise.between(d, start, start + seconds, curve, seed) for d in detectors]
        if mergers:
            tc, mass1, mass2, snr = np.transpose(mergers).astype(float)
            place = {
                "ra": 1.0,
                "dec": 0.7,
                "polarization": 0.3,
                "inclination": 0.5,
                "distance": 1.0,
            }
            signals = Injections(
                {"tc": start + tc, "mass1": mass1, "mass2": mass2},
                POPULATIONS[3].static_args | place,
            )
            signals = signals.replace(
                distance=network_snr(signals, dict.fromkeys(detectors, curve)) / snr
            )
            strain = [InjectedSeries.of(series, signals) for series in strain]
        return [series.crop(series.start, series.end) for series in strain]

    return make


@pytest.fixture(scope="session")
def add_blip():
    """A function that adds a blip of some SNR to a series from `simulate`, in place."""
    import numpy as np

    from hybridsearch.physics.noise_curves import noise_curve

    def add(series, second, snr, f0=60.0, gbw=1.5):
        f = np.fft.rfftfreq(series.length, 1 / series.rate)[1:]
        shape = np.exp(-gbw * np.log(f / f0) ** 2 / 2)
        shape *= snr / np.sqrt(4 * f[0] * np.sum((shape**2 / noise_curve("O3")(f))[f > 20]))
        series.samples[:] += (
            np.fft.irfft(np.r_[0, shape * np.exp(-2j * np.pi * f * second)]) * series.rate
        )

    return add
