import numpy as np
import pytest

from hybridsearch.evaluation.background import Background
from hybridsearch.evaluation.comparability import why_not_comparable
from hybridsearch.evaluation.published import PUBLISHED
from hybridsearch.evaluation.sensitivity import Sensitivity
from hybridsearch.physics.populations import POPULATIONS
from hybridsearch.report.found_missed import plot_found_missed
from hybridsearch.report.sensitivity import Comparison
from hybridsearch.significance.far import MONTH
from hybridsearch.simulation.injections import Injections


def sensitivity(livetime=MONTH, events=200):
    """In a month, 8, 27 and 64 of 100 injections, each worth a sphere of 500 Mpc, are found."""
    stat = np.repeat([199, 195, 150, -np.inf], [8, 19, 37, 36])
    background = Background.of_events(np.arange(200.0)[-events:], livetime)
    return Sensitivity(stat, np.full(100, 4 * np.pi / 3 * 500**3), background)


def drawn(dataset):
    columns = POPULATIONS[dataset].draw(100, np.random.default_rng(0))
    return Injections(columns | {"tc": 1.24e9 + 27 * np.arange(100)}, {})


def rows(table):
    lines = (line.strip("|").split("|") for line in table.splitlines() if line.startswith("|"))
    return {name.strip(): [cell.strip() for cell in cells] for name, *cells in lines}


def test_table_has_our_result_and_all_six_entries():
    table = rows(Comparison(sensitivity(), 1, "Ours", seconds=1234.4).table())
    assert [cell.split(" ± ")[0] for cell in table["Ours"]] == ["1000", "1500", "2000", "1,234"]
    assert table["PyCBC"] == ["2492", "2551", "2687", "5,249"]
    assert table["cWB"] == ["-"] * 4
    assert len(table.keys() & PUBLISHED) == 6


def test_table_says_where_the_background_runs_out():
    short = Comparison(sensitivity(MONTH / 20)).table()
    assert rows(short)["This search"][:2] == ["-", "-"]
    assert "below 20.0 a month" in short
    assert "ends at 49 a month" in Comparison(sensitivity(events=50)).table()


def test_plot_draws_the_published_figures():
    lines = Comparison(sensitivity(), 4).plot().axes[0].lines
    assert len(lines) == 7
    assert lines[0].get_xydata()[0] == pytest.approx([1, 1000])
    assert lines[2].get_xydata().tolist() == [[1, 1229.14], [10, 1331.90], [100, 1406.88]]


def test_a_reason_replaces_the_entries():
    comparison = Comparison(sensitivity(), 3, not_comparable="other noise")
    assert "other noise" in comparison.table() and "PyCBC" not in comparison.table()
    figure = comparison.plot()
    assert len(figure.axes[0].lines) == 1 and "other noise" in figure.get_supxlabel()


def test_each_panel_shows_every_injection_once():
    figure = plot_found_missed(drawn(3), sensitivity())
    counts = [[len(line.get_xdata()) for line in axes.lines] for axes in figure.axes]
    assert counts == [[36, 37, 19, 8]] * 3


@pytest.mark.parametrize("made", [1, 2, 3])
@pytest.mark.parametrize("claimed", [1, 2, 3])
def test_only_the_datasets_own_population_is_comparable(made, claimed):
    assert (why_not_comparable(claimed, drawn(made), []) is None) == (made == claimed)
