import numpy as np
import pytest

from hybridsearch import search
from hybridsearch.filtering import vetoes

START = 1_240_000_000


@pytest.fixture(scope="module")
def strain(simulate):
    return simulate(200, (60, 36, 29, 16), (140, 12, 9, 16))


def test_a_new_veto_applies_at_zero_lag_and_in_the_slides(strain, monkeypatch):
    def too_long(measured, are_triggers):
        return (measured.fits.ringing_time > 2) & (not are_triggers)

    before = search(strain, model=None, slides=200, workers=1)
    monkeypatch.setattr(vetoes, "VETOES", (*vetoes.VETOES, too_long))
    after = search(strain, model=None, slides=200, workers=1)

    for result, times in ((before, [60, 140]), (after, [60])):
        loud = result.events["stat"] > 9
        assert result.events["time"][loud] - START == pytest.approx(times, abs=0.1)
    assert after.events["stat"].max() == before.events["stat"][np.argmin(before.events["time"])]
    assert 0 < len(after.details.background) < 0.7 * len(before.details.background)


def test_a_merger_that_is_vetoed_in_one_detector_is_found_in_the_other(simulate, monkeypatch):
    h1, l1 = simulate(200, (60, 12, 9, 20))
    l1.samples[180 * l1.rate : 181 * l1.rate] = np.nan  # by which the veto knows this detector
    monkeypatch.setattr(
        vetoes,
        "VETOES",
        (lambda measured, _: np.full(len(measured.fits), len(measured.data.gaps) > 0),),
    )
    events = search([h1, l1], model=None, slides=0, workers=1).events
    best = events["stat"].argmax()
    assert events["time"][best] - START == pytest.approx(60, abs=0.1)
    assert events["snr_H1"][best] > 10
    assert not events["snr_L1"][best] > 0
