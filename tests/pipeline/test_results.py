import itertools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from hybridsearch.filtering.clustering import WINDOW, cluster_in_time
from hybridsearch.followup import diagnostics
from hybridsearch.followup.noise import Noise
from hybridsearch.pipeline import results as module
from hybridsearch.pipeline import shelf
from hybridsearch.pipeline.assemble import assemble
from hybridsearch.pipeline.results import MergedResults
from hybridsearch.pipeline.search import SearchPlan
from hybridsearch.pipeline.selection import Selection
from hybridsearch.stages.choice import bank_stages
from hybridsearch.workers.encoding import decode, encode

START, SECONDS = 1_240_000_000, 30


@pytest.fixture(scope="module")
def searched(simulate):
    """Five chunks: the second is all gap, and the others have ever louder mergers."""
    strain = simulate(200, *((40 * i + 20, 30, 25, 12 + 4 * i) for i in (0, 2, 3, 4)))
    strain[0].samples[40 * 2048 : 70 * 2048] = np.nan
    starts = range(START, START + 200, 40)
    selection = Selection.of([s.crop(t, t + SECONDS) for s in strain for t in starts])
    plan = SearchPlan.of(selection, bank_stages(), slides=200)
    return plan, list(plan.engine.run(plan.chunks, plan.slides, workers=1))


def assembled(searched, *cuts):
    plan, results = searched
    shares = (results[a:b] for a, b in itertools.pairwise([0, *cuts, len(results)]))
    parts = (decode(encode(MergedResults.of(share, plan.coverage))) for share in shares)
    merged = MergedResults.join(parts, plan.coverage).for_assembly()
    return assemble(merged, plan.coverage, plan.settings(plan.engine))


@pytest.mark.parametrize(("batch", "cuts"), [(1, ()), (2, (1, 2)), (64, (0, 3, 3))])
def test_grouping_changes_no_byte(searched, monkeypatch, tmp_path, batch, cuts):
    monkeypatch.setattr(diagnostics, "_TRIGGERS", 3)
    monkeypatch.setattr(diagnostics, "_BACKGROUND", 9)
    assembled(searched).write(tmp_path / "whole.hdf")
    monkeypatch.setattr(module, "_BATCH", batch)
    monkeypatch.setattr(shelf, "_MOST_IN_MEMORY", batch)
    assembled(searched, *cuts).write(tmp_path / "parts.hdf")
    assert (tmp_path / "parts.hdf").read_bytes() == (tmp_path / "whole.hdf").read_bytes()


def test_repeats_are_dropped_as_clustering_would():
    rng = np.random.default_rng(0)
    events = SimpleNamespace(time=rng.integers(400, size=500) / 4, stat=rng.integers(6, 12, 500))
    expected = cluster_in_time(events.time, events.stat.astype(float), WINDOW)
    np.testing.assert_array_equal(module._loudest_at_each_time(events), expected)


def test_a_long_search_keeps_few_spectra_however_it_is_grouped(searched, monkeypatch):
    """Of 40 chunks, number 13 is missing, and in 25 L1's band is narrow."""
    plan, results = searched
    part, rng = MergedResults.of(results[:1], plan.coverage), np.random.default_rng(0)
    parts = []
    for number in np.delete(np.arange(40), 13):
        span = np.full((2, 2), [1000.0 * number, 1000.0 * (number + 1)])
        asd = rng.random((2, 5))
        asd[1, 0] = np.inf if number == 25 else 1
        parts.append(replace(part, noise=Noise(part.noise.detector, span, asd, rng.random((2, 3)))))
    coverage = replace(plan.coverage, chosen=np.array([[0.0, 40_000]]))
    monkeypatch.setattr(module, "_MOST_SPECTRA", 4)

    noise = MergedResults.join(parts, coverage).noise
    h1, l1 = (noise[noise.detector == name] for name in (b"H1", b"L1"))
    assert (h1.span / 1000).tolist() == [[0, 10], [10, 13], [14, 20], [20, 30], [30, 40]]
    assert (l1.span[np.isinf(l1.asd[:, 0])] / 1000).tolist() == [[25, 26]] and len(l1) == 7
    assert np.array_equal(h1.asd[0], parts[0].noise.asd[0])
    assert np.all(h1.range[0] == np.median(parts[0].noise.range[0]))
    shares = [MergedResults.join(parts[first : first + 7], coverage) for first in range(0, 40, 7)]
    np.testing.assert_equal(vars(MergedResults.join(shares, coverage).noise), vars(noise))


def test_only_the_loudest_keep_their_data(searched, monkeypatch):
    monkeypatch.setattr(module, "_MOST_SNAPSHOTS", 2)
    result = assembled(searched, 1, 4)
    assert result.events["time"][result.loud] - START == pytest.approx([180, 140], abs=0.1)
    mergers = result.events["stat"] > 8
    assert result.events["mchirp"][mergers] == pytest.approx([23.8] * 4, rel=0.25)


def test_the_trigger_sample_is_bounded_and_keeps_the_loudest(searched, monkeypatch):
    monkeypatch.setattr(diagnostics, "_TRIGGERS", 4)
    result = assembled(searched, 2)
    triggers, mergers = result.details.diagnostics.triggers, result.events["stat"] > 8
    for name in ("H1", "L1"):
        own = triggers[triggers.detector == name.encode()]
        assert 4 < len(own) <= 8
        loudest = own[np.sort(np.argsort(-own.snr)[:4])]
        assert loudest.time == pytest.approx(result.events["time"][mergers], abs=0.05, rel=0)
        assert loudest.snr == pytest.approx(result.events[f"snr_{name}"][mergers], abs=0.5)
        assert loudest.chisq == pytest.approx(1, abs=0.8)


def test_the_loudest_background_is_that_which_sets_the_rates(searched):
    result = assembled(searched)
    kept, mergers = result.details.diagnostics.background, result.events["confident"]
    assert mergers.sum() == 4 and result.background.stat[-1] > result.exclusive.stat[-1]
    assert kept[0].stat == result.exclusive.stat[-1]
    assert all(event.stat in result.exclusive.stat for event in kept)
    assert all(abs(event.time[0] - event.time[1]) > 0.2 for event in kept)
