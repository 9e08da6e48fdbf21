import numpy as np
import pytest

from hybridsearch.physics.waveforms import APPROXIMANT, PARAMETERS, amplitude_and_phase, chirp_mass

waveform = pytest.importorskip("pycbc.waveform")
conversions = pytest.importorskip("pycbc.conversions")

DELTA_F = 1 / 64  # Hz; the phase moves by under a radian from one bin to the next


@pytest.mark.parametrize(
    "binary",
    [
        (7, 7, 0.99, 0.99),
        (7, 7, -0.99, -0.99),
        (50, 7, 0.95, -0.5),
        (50, 7, -0.99, 0.3),
        (36, 29, 0, 0),
        (200, 20, 0.9, 0.9),
        (200, 200, -0.99, -0.99),
    ],
)
def test_sparse_amplitude_and_phase_are_pycbcs_at_full_resolution(binary):
    parameters = dict(zip(PARAMETERS, binary, strict=True))
    plus, _ = waveform.get_fd_waveform(
        approximant=APPROXIMANT, **parameters, f_lower=20, f_ref=20, f_final=1024, delta_f=DELTA_F
    )
    bins = np.round(np.geomspace(20, 1023, 160) / DELTA_F).astype(int)
    (amplitude,), (phase,) = amplitude_and_phase(np.array([binary], float), bins * DELTA_F)

    full = plus.numpy()[bins[0] :]
    expected, unwrapped = np.abs(full)[bins - bins[0]], np.unwrap(np.angle(full))[bins - bins[0]]
    audible = expected > 1e-4 * expected.max()
    np.testing.assert_allclose(amplitude[audible], expected[audible], rtol=1e-6)
    np.testing.assert_allclose(phase[audible], unwrapped[audible], rtol=0, atol=1e-6)
    assert np.isfinite(phase).all()


def test_chirp_mass():
    masses = np.random.default_rng(0).uniform(1, 200, (2, 100))
    np.testing.assert_allclose(chirp_mass(*masses), conversions.mchirp_from_mass1_mass2(*masses))
