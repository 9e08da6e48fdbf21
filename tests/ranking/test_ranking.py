import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from hybridsearch import search
from hybridsearch.bank.bank import Bank, lineage
from hybridsearch.coincidence.slides import Slides
from hybridsearch.errors import InputError
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.pipeline.engine import Engine
from hybridsearch.ranking.burst import measure_burst
from hybridsearch.ranking.features import DETECTOR_FEATURES
from hybridsearch.ranking.forms import FORMS
from hybridsearch.ranking.model import Model, model_path
from hybridsearch.ranking.network_features import NETWORK_FEATURES


def loudest(strain):
    """Return the zero-lag event of highest eta0, with its features by name."""
    engine = Engine.of(device="cpu")
    events = (
        engine.search_chunk(engine.plan(strain)[0], Slides(0, 0), keep_features=True)
        .stretches[0]
        .events
    )
    best = events.eta0.argmax()
    inputs = events.features[best]
    return SimpleNamespace(
        eta0=events.eta0[best],
        w=events.w_xgb[best],
        detectors=[
            dict(zip(DETECTOR_FEATURES, own, strict=True))
            for own in inputs["detector"][: len(strain)]
        ],
        network=dict(zip(NETWORK_FEATURES, inputs["network"], strict=True)),
    )


@given(
    st.sampled_from([name for name in FORMS if name != "burst"]),
    st.floats(5.9, 1000),
    st.floats(-500, 500),
    st.floats(0, 5),
    st.floats(0, 1),
)
def test_w_lies_between_zero_and_one_and_falls_with_the_odds_of_noise(form, eta0, trees, more, q):
    """Trees that read one detector give the odds of a glitch, and the others those of a merger."""
    outputs = np.array([trees, trees + more])
    if FORMS[form].reads == "detector":
        outputs = -np.column_stack([outputs, outputs])
    low, high = FORMS[form].penalty(np.full(2, eta0), outputs, np.full((2, 2), q))
    assert 0 <= low <= high + 1e-12
    assert high <= 1


def test_the_published_transform():
    probability = np.array([0.01, 0.5, 0.99])
    w = FORMS["published"].penalty(np.full(3, 8.0), special.logit(probability), np.ones((3, 2)))
    assert w == pytest.approx([0.01978, 0.22943, 0.86913], abs=1e-4)


def test_the_residual_form_multiplies_each_detectors_odds_of_a_glitch():
    eta0, odds, trees = np.array([9.0]), np.array([[0.1, 30, 0]]), np.array([[2.0, -1, 50]])
    stat = eta0 * FORMS["residual"].penalty(eta0, trees, odds / (1 + odds))
    lost = np.log1p(odds * (1 + np.exp(trees))) - np.log1p(odds)
    assert stat**2 / 2 == pytest.approx(eta0**2 / 2 - lost.sum())


@pytest.mark.parametrize(("second", "correlation"), [(0.8j, 1.0), (0, 0.0)])
def test_burst_measures_of_one_bright_row(second, correlation):
    first = np.zeros((1, 13, 31), complex)
    first[0, 5, 4:7] = 20
    measures = measure_burst(first, second * first)
    assert measures.network_correlation == pytest.approx(correlation, abs=0.01)
    assert measures.central_frequency == pytest.approx(96)
    assert measures.bandwidth == pytest.approx(16 * np.sqrt(2 / 3), rel=1e-3)
    assert measures.duration == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("masses", [(8, 7.5), (36, 29), (150, 110)])
def test_a_merger_leaves_nothing_behind_and_is_not_penalised(simulate, masses):
    event = loudest(simulate(128, (64, *masses, 25)))
    for features in event.detectors:
        assert np.isfinite(list(features.values())).all()
        assert features["residual_near"] < 3
        assert features["glitch_excess"] < 0
    assert np.isfinite(list(event.network.values())).all()
    assert event.network["snr_loudest"] >= event.network["snr_second"]
    assert event.w > 0.97


def test_features_do_not_depend_on_the_detectors_names(simulate):
    h1, l1 = simulate(128, (64, 36, 29, 14))
    event = loudest([h1, l1])
    swapped = loudest([replace(h1, detector="L1"), replace(l1, detector="H1")])
    assert swapped.network == pytest.approx(event.network, rel=0.03, abs=0.03)
    for features, expected in zip(swapped.detectors[::-1], event.detectors, strict=True):
        assert features == pytest.approx(expected, rel=0.03, abs=0.03)


def test_a_removed_glitch_shows_in_its_detectors_features(simulate, add_blip):
    strain = simulate(128, (64, 36, 29, 14))
    add_blip(strain[0], 68, snr=100, f0=150)  # a lower one may be kept, as a heavy merger
    glitchy, calm = loudest(strain).detectors
    assert glitchy["hole_distance"] == pytest.approx(4, abs=0.3)
    assert (glitchy["nearby_glitches"], calm["nearby_glitches"]) == (1, 0)
    assert calm["hole_distance"] == 10


def test_real_glitches_stay_below_the_threshold(simulate, data):
    with h5py.File(data / "glitches/o3a_whitened.hdf") as file:
        samples = np.vstack([kind["data"] for site in file.values() for kind in site.values()])
    h1, l1 = simulate(16 * len(samples) + 16)
    colour = np.sqrt(noise_curve("O3")(np.clip(np.fft.rfftfreq(8192, 1 / 2048), 15, 1024)) * 1024)
    fade = np.sin(np.pi / 2 * np.minimum(np.minimum(n := np.arange(8192), n[::-1]) / 1024, 1))
    for i, white in enumerate(samples):  # each comes in its own noise, which replaces ours
        piece = h1.samples[(16 * i + 14) * 2048 :][:8192]
        level = np.median(np.abs(white)) / 0.6745
        coloured = np.fft.irfft(np.fft.rfft(white * fade / level) * colour)
        piece[:] = piece * np.sqrt(1 - fade**2) + coloured
    plain, ranked = (search([h1, l1], model=m, slides=20, workers=1) for m in (None, "auto"))
    assert ranked.background.stat.max() <= plain.background.stat.max()
    assert ranked.background.stat.max() < 7.2
    assert ranked.events["stat"].max(initial=0) < 7


def test_the_shipped_model_is_small_and_fits_the_shipped_bank():
    assert model_path("bbh").stat().st_size < 5e6
    assert lineage(Model.read().bank) == lineage(Bank.read().fingerprint)
    assert Engine.of().banks[0].model_file == model_path("bbh")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": ["snr"]}, "not a whole model"),
        ({"features": ["colour"] * 99}, "reads colour, which is no feature"),
        ({"format_version": 99}, "newer format"),
        ({"bank": "0"}, "another bank"),
        ({"folds": [{"trees": {}, "offset": 0, "held_out": []}]}, "not a whole model"),
        ({"form": "other"}, "not a whole model"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(tmp_path, change, message):
    path = tmp_path / "model.json"
    path.write_text(json.dumps(json.loads(model_path("bbh").read_text()) | change))
    with pytest.raises(InputError, match=message):
        Engine.of(model=path)


def test_the_manual_describes_every_feature():
    manual = (Path(__file__).parents[2] / "docs/ranking.md").read_text()
    assert [name for name in DETECTOR_FEATURES if f"`{name}`" not in manual] == []


def test_a_heavy_merger_is_doubted_only_where_there_are_glitches(simulate, add_blip):
    strain = simulate(1000, (500, 190, 160, 11))
    calm = loudest(strain)
    for second in range(250, 490, 30):
        add_blip(strain[0], second, snr=100)
    glitchy = loudest(strain)
    assert glitchy.detectors[0]["glitch_rate"] >= 8 * calm.detectors[0]["glitch_rate"]
    assert glitchy.detectors[1]["glitch_rate"] == calm.detectors[1]["glitch_rate"]
    assert glitchy.eta0 * glitchy.w < calm.eta0 * calm.w
    assert calm.eta0 * calm.w > 7.5


def test_a_merger_that_a_second_detector_sees_clearly_is_not_doubted(simulate):
    strain = simulate(96, (64, 300, 200, 55), detectors=("L1", "K1"))
    events = search(strain, bank="imbh", slides=0, workers=1).events
    assert events["stat"].max() > 0.97 * events["eta0"].max() > 9


def test_the_features_of_one_detector_are_finite_and_its_second_is_zero(simulate):
    event = loudest(simulate(128, (64, 36, 29, 14), detectors=("L1",)))
    assert np.isfinite([*event.network.values(), *event.detectors[0].values()]).all()
    assert event.network["snr_loudest"] == event.detectors[0]["snr"] > 11
    assert event.network["snr_second"] == 0
