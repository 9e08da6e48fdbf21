from dataclasses import replace

import pytest

import hybridsearch as hs

START = 1_240_000_000


@pytest.fixture(scope="module")
def result(simulate):
    """With `imbh`, which the first merger is too light for."""
    strain = simulate(128, (40, 40, 40, 18), (80, 120, 100, 18))
    return hs.search(strain, bank="imbh", model=None, slides=0, workers=1)


def test_the_summary_gives_the_masses_and_marks_the_merger_beyond_them(result):
    lines = hs.summary(result, loudest=2).splitlines()
    marked = {round(float(line.split()[1]) - START): line.endswith("*") for line in lines[1:3]}
    assert marked == {40: True, 80: False}
    assert "edge of the bank" in lines[3]
    assert any("imbh.hdf covers total masses of 100 to 1,500" in line for line in lines)


def test_the_report_does_too_from_the_file(result, tmp_path):
    result.write(tmp_path / "events.hdf")
    hs.write_report(tmp_path / "events.hdf", tmp_path / "page.html", loudest=2, sky_maps=False)
    page = (tmp_path / "page.html").read_text()
    assert page.count("It is at the edge of the bank") == 1
    assert "Bank edge" in page and "total masses of 100 to 1,500" in page


def test_a_bank_from_before_the_check_is_said_to_miss_mergers(result):
    assert "Mergers are missed" not in hs.summary(result)
    stars = dict(vars(hs.BankSettings(1.37, 1.39, 1.39, f_lower=42)))
    del stars["max_star_spin"]  # which came with long templates
    searched = replace(result, settings=result.settings | {"bank_settings": [stars]})
    assert "Mergers are missed, as some templates have a chirp mass under 4" in hs.summary(searched)
