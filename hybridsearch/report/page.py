"""The report: one HTML page that needs no other file."""

from pathlib import Path

from hybridsearch.errors import InputError
from hybridsearch.evaluation.efficiency import Efficiency, is_efficiency_file
from hybridsearch.evaluation.volume_time import VolumeTime, is_volume_time_file
from hybridsearch.files import FileName, check_page, open_hdf, write_whole
from hybridsearch.report import efficiency, volume_time
from hybridsearch.report.evaluation import SCORE_GROUP, Evaluation
from hybridsearch.report.render import embedded, render
from hybridsearch.report.search_page import closed_box_page, search_page
from hybridsearch.significance.events import SearchResult

Subject = SearchResult | Evaluation | VolumeTime | Efficiency


def write_report(
    subject: Subject | FileName,
    path: FileName,
    loudest: int | None = None,
    *,
    sky_maps: bool = True,
    closed_box: bool = False,
    catalog: FileName | None = None,
) -> None:
    """Write the page on a search, an evaluation, a sensitivity or a file, as `hybrid-report` does.

    Parameters
    ----------
    loudest
        How many candidates, and background events, to draw; by default, those that stand out.
    sky_maps
        Whether to locate the candidates that are drawn, if ligo.skymap is installed.
    closed_box
        Whether to leave out the zero-lag candidates, and all that would betray them.
    catalog
        A table of known events, against which to mark the candidates as known or new.
    """
    check_page(Path(path), force=True)
    source = Path(path).stem
    if not isinstance(subject, Subject):
        source, subject = Path(subject).name, _read(Path(subject))
    if (closed_box or catalog) and not isinstance(subject, SearchResult):
        raise InputError("--closed-box and --catalog apply only to a search; leave them out")
    if closed_box and catalog:
        raise InputError("a closed box has no candidates to set against --catalog; leave one out")

    if isinstance(subject, Evaluation):
        page = _evaluation_page(subject, source)
    elif isinstance(subject, VolumeTime):
        page = _volume_time_page(subject, source)
    elif isinstance(subject, Efficiency):
        page = _efficiency_page(subject, source)
    elif closed_box:
        page = closed_box_page(subject, source, loudest)
    else:
        page = search_page(subject, source, loudest, sky_maps, catalog)
    write_whole(Path(path), page.encode(errors="replace"))


def _read(path: Path) -> Subject:
    with open_hdf(path) as file:
        is_evaluation, is_search = SCORE_GROUP in file, "segments/searched" in file
    if is_evaluation:
        return Evaluation.read(path)
    if is_search:
        return SearchResult.read(path)
    if is_volume_time_file(path):
        return VolumeTime.read(path)
    if is_efficiency_file(path):
        return Efficiency.read(path)
    raise InputError(
        f"{path} holds nothing to report; "
        "give the output of hybrid-search, hybrid-sensitivity, hybrid-evaluate or hybrid-challenge"
    )


def _evaluation_page(scored: Evaluation, source: str) -> str:
    curve, found = map(embedded, scored.figures())
    return render("evaluation.html", source=source, **vars(scored), curve=curve, found=found)


def _volume_time_page(measured: VolumeTime, source: str) -> str:
    curve = volume_time.plot_volume_time(measured, caption=False)
    by_mass = volume_time.plot_by_mass(measured, caption=False)
    return render(
        "measurement.html",
        source=source,
        title="Sensitive volume-time",
        notes=volume_time.volume_time_notes(measured),
        tables=volume_time.volume_time_tables(measured),
        figures={
            "The volume-time against the false-alarm rate, with one standard error.": embedded(
                curve
            ),
            "The volume-time in each bin of mass.": embedded(by_mass),
        },
    )


def _efficiency_page(measured: Efficiency, source: str) -> str:
    curve = efficiency.plot_efficiency(measured, caption=False)
    return render(
        "measurement.html",
        source=source,
        title="Efficiency for bursts",
        notes=efficiency.efficiency_notes(measured),
        tables=efficiency.efficiency_tables(measured),
        figures={"The share found against hrss, with 68% intervals.": embedded(curve)},
    )
