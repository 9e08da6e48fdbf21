"""Signals that last minutes cross seams, gates, gaps and glitches, and are found all the same."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid

import hybridsearch as hs
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.physics.waveforms import chirp_mass, chirp_time
from hybridsearch.pipeline.engine import Engine

START, RATE = 1_240_000_000, 2048
STARS = 1.42, 1.38
SECONDS, MERGER, SNR = 160, 140, 30


@pytest.fixture(scope="module")
def search(long_bank):
    def run(strain, **options):
        return hs.search(strain, **{"bank": long_bank, "slides": 0, "workers": 1} | options)

    return run


@pytest.fixture(scope="module")
def clean(simulate):
    return simulate(SECONDS, (MERGER, *STARS, SNR))


@pytest.fixture(scope="module")
def whole(search, clean):
    return the_event(search(clean))


def the_event(result, second=MERGER):
    """Return the row of the only event that stands out, which must be the merger's."""
    (row,) = np.flatnonzero(result.events["stat"] > 8)
    event = {name: column[row] for name, column in result.events.items()}
    assert event["time"] - START == pytest.approx(second, abs=0.05)
    assert chirp_mass(event["mass1"], event["mass2"]) == pytest.approx(chirp_mass(*STARS), rel=2e-3)
    return event


def share_without(earliest, latest):
    """Return the share of the SNR left without some seconds before merger, at leading order."""
    frequencies = np.geomspace(22, 496, 2000)
    power = frequencies ** (-7 / 3) / noise_curve("O3")(frequencies)
    gathered = cumulative_trapezoid(power, frequencies, initial=0)
    times = -chirp_time(chirp_mass(*STARS), frequencies)
    first, last = np.interp([-earliest, -latest], times, gathered / gathered[-1])
    return np.sqrt(1 - (last - first))


def copied(strain):
    return [replace(series, samples=series.samples.copy()) for series in strain]


def test_a_whole_signal_has_its_snr(whole):
    """The bank may lose 3% and the band 2%, and noise moves the SNR by about one."""
    assert 0.95 * SNR - 2 < np.hypot(whole["snr_H1"], whole["snr_L1"]) < SNR + 2
    assert max(whole["chisq_H1"], whole["chisq_L1"]) < 1.8


@pytest.mark.parametrize("before", [16, 5])
def test_a_file_of_32_s_gives_the_snr_that_it_holds(search, whole, simulate, before):
    first = START + MERGER - before
    strain = simulate(SECONDS + 32, (MERGER, *STARS, SNR))
    event = the_event(search([series.crop(first, first + 32) for series in strain]))
    for name in ("H1", "L1"):
        expected = whole[f"snr_{name}"] * share_without(np.inf, before - 1.75)
        assert event[f"snr_{name}"] == pytest.approx(expected, abs=2)
        assert event[f"chisq_{name}"] < 1.8


@pytest.mark.parametrize("after_seam", [-0.01, 0.01, 0.5, 10])
def test_a_seam_between_chunks_costs_nothing(search, simulate, monkeypatch, after_seam):
    monkeypatch.setattr("hybridsearch.pipeline.chunks.CHUNK_DURATION", 140)
    strain = simulate(280, (140 + after_seam, *STARS, SNR))
    assert [chunk.search[1] - START for chunk in Engine.of().plan(strain)] == [140, 277.5]
    divided = the_event(search(strain), 140 + after_seam)
    monkeypatch.undo()
    undivided = the_event(search(strain), 140 + after_seam)
    assert divided["eta0"] == pytest.approx(undivided["eta0"], rel=0.02)


@pytest.mark.parametrize(
    ("earliest", "latest", "taper", "filler"),
    [
        pytest.param(2.0, 1.0, 0.25, 0, id="a gate"),
        pytest.param(0.6, 0.3, 0.125, 0, id="a late gate"),
        pytest.param(6.0, 5.0, 0, np.nan, id="a short gap"),
    ],
)
def test_a_hole_costs_only_its_own_snr(search, clean, whole, earliest, latest, taper, filler):
    h1, l1 = copied(clean)
    before_merger = MERGER - np.arange(l1.length) / RATE
    from_hole = np.maximum(before_merger - earliest, latest - before_merger)
    l1.samples[:] *= np.sin(np.pi / 2 * np.clip(from_hole / (taper + 1e-9), 0, 1)) ** 2
    l1.samples[from_hole <= 0] = filler
    event = the_event(search([h1, l1]))
    expected = whole["snr_L1"] * share_without(earliest + taper, latest - taper)
    assert event["snr_H1"] == pytest.approx(whole["snr_H1"], rel=0.02)
    assert event["snr_L1"] == pytest.approx(expected, abs=1.5)
    assert event["chisq_L1"] < 1.8


@pytest.mark.parametrize("glitch_snr", [15, 100, 3000])
def test_a_glitch_just_before_merger_costs_little(search, clean, whole, add_blip, glitch_snr):
    h1, l1 = copied(clean)
    add_blip(l1, MERGER - 1.1, glitch_snr)
    result = search([h1, l1])
    event = the_event(result)
    assert event["snr_L1"] > 0.9 * whole["snr_L1"]
    assert event["eta0"] > 0.9 * whole["eta0"]
    assert len(result.removed["L1"]) == (glitch_snr > 20) and not len(result.removed["H1"])


def test_a_glitch_that_passes_for_a_heavy_merger_does_not_set_long_templates_off(
    search, clean, whole, long_bank, add_blip
):
    h1, l1 = copied(clean)
    add_blip(l1, MERGER - 5, 280, f0=90, gbw=3)
    result = search([h1, l1], bank=["bbh", long_bank], model=None)
    assert not len(result.removed["L1"])
    event = the_event(result)
    assert event["snr_L1"] == pytest.approx(whole["snr_L1"], abs=1)
    assert event["chisq_L1"] == pytest.approx(whole["chisq_L1"], abs=0.3)


@pytest.mark.parametrize("snr", [100, 300, 1000])
def test_a_very_loud_signal_is_not_inpainted_and_gives_one_event(search, simulate, snr):
    result = search(simulate(SECONDS, (MERGER, *STARS, snr)))
    assert not any(map(len, result.removed.values()))
    event = the_event(result)
    assert np.hypot(event["snr_H1"], event["snr_L1"]) > 0.9 * snr


def test_one_detector_finds_it(search, clean, whole):
    event = the_event(search(clean[1]))
    assert event["network_size"] == 1
    assert event["snr_L1"] == pytest.approx(whole["snr_L1"], rel=0.02)


def test_three_detectors_find_it(search, simulate):
    network = "H1", "L1", "V1"
    event = the_event(search(simulate(SECONDS, (MERGER, *STARS, SNR), detectors=network)))
    assert event["network_size"] == 3
    assert 0.95 * SNR - 2 < np.linalg.norm([event[f"snr_{name}"] for name in network]) < SNR + 2


def test_shards_and_a_resumed_search_give_the_same_events(
    search, simulate, long_bank, tmp_path, monkeypatch
):
    monkeypatch.setattr("hybridsearch.pipeline.chunks.CHUNK_DURATION", 100)
    strain = simulate(200, (60, *STARS, 14), (110, *STARS, 14))
    plain = search(strain, slides=20)
    assert plain.events["time"][plain.events["stat"] > 8] - START == pytest.approx(
        [60, 110], abs=0.05
    )

    shards = [tmp_path / f"{number}.shard" for number in (1, 2)]
    for number, path in enumerate(shards, 1):
        hs.search_shard(strain, shard=(number, 2), bank=long_bank, slides=20, workers=1).write(path)

    with pytest.raises(KeyboardInterrupt), hs.Journal(tmp_path / "partial") as journal:
        search(strain, slides=20, journal=journal)
        raise KeyboardInterrupt
    monkeypatch.setattr(Engine, "search_stretch", None)  # so nothing can be searched again
    with hs.Journal(tmp_path / "partial") as journal:
        resumed = search(strain, slides=20, journal=journal)

    for result in (hs.merge(shards), resumed):
        np.testing.assert_equal(result.events, plain.events)
        np.testing.assert_array_equal(result.background.stat, plain.background.stat)


def test_loud_mergers_of_any_mass_set_off_no_other_event_with_the_broad_bank(simulate):
    mergers = (30, 35, 30, 80), (90, 9, 8, 150), (150, 1.5, 1.3, 250)
    result = hs.search(simulate(300, *mergers), bank="broad", slides=0, workers=1)
    loud = result.events["time"][result.events["stat"] > 7.3] - START
    np.testing.assert_allclose(np.sort(loud), [30, 90, 150], atol=0.1)
