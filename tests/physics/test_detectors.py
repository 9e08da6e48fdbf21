import lal
import numpy as np
import pytest

from hybridsearch.physics.detectors import DETECTORS


@pytest.mark.parametrize("name", DETECTORS)
def test_response_and_delay_are_lals(name):
    site, time = lal.cached_detector_by_prefix[name], lal.LIGOTimeGPS(1_240_000_000)
    sidereal = lal.GreenwichMeanSiderealTime(time)
    rng = np.random.default_rng(0)
    ra, polarization = rng.uniform(0, 2 * np.pi, (2, 500))
    dec = np.r_[-np.pi / 2, np.pi / 2, np.arcsin(rng.uniform(-1, 1, 498))]
    sources = list(zip(ra, dec, polarization, strict=True))

    plus, cross, delay = DETECTORS[name].response(dec, ra - sidereal, polarization)
    patterns = [lal.ComputeDetAMResponse(site.response, *source, sidereal) for source in sources]
    delays = [lal.TimeDelayFromEarthCenter(site.location, *s[:2], time) for s in sources]
    # Ours are level, and LAL's arms tilt by up to 6.2e-4 rad, or 3.6e-3 in KAGRA.
    np.testing.assert_allclose(
        np.c_[plus, cross], patterns, rtol=0, atol=6e-3 if name == "K1" else 1e-3
    )
    np.testing.assert_allclose(delay, delays, rtol=0, atol=1e-10)
