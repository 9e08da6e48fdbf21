"""The candidates as rows of cells, each with its text and the number that sorts it."""

import math
from typing import Any, NamedTuple

from hybridsearch.report.events import false_alarms
from hybridsearch.report.significance import probability
from hybridsearch.report.words import utc
from hybridsearch.significance.far import MONTH, YEAR


class Cell(NamedTuple):
    text: str
    key: float | None  # None sorts last
    interval: tuple[str, str] | None = None  # how far it reaches above and below


def cells(event: dict[str, Any], detectors: list[str]) -> dict[str, Cell]:
    """Return an event's cells, by the headings of their columns."""
    chirp_digits = 4 if event["mchirp"] < 3 else _digits(event["mchirp"])
    return {
        "Name": Cell(event["name"], event["time"]),
        **({"Catalogue": _known(event)} if "catalog_name" in event else {}),
        "GPS time": _number(event["time"], 3),
        "Statistic": _number(event["stat"], 2),
        **({"Found by": _stages(event["found_by"])} if "found_by" in event else {}),
        "Network SNR": _number(event["network_snr"], 1),
        "FAR (per year)": _rate(event, "far_exclusive", YEAR),
        "FAR (per month)": _rate(event, "far_exclusive", MONTH),
        "p astro": _probability(event["p_astro"]),
        "Chirp mass (M☉)": _estimate(event, "mchirp", chirp_digits),
        "Total mass (M☉)": _estimate(event, "mtotal", _digits(event["mtotal"])),
        "Effective spin": _estimate(event, "chi_eff", 2),
        **(_source_cells(event) if "distance" in event else {}),  # release 0.1.0 had none
        **(_burst_cells(event) if "found_by" in event else {}),
        "UTC": Cell(utc(event["time"]), event["time"]),
        "Inclusive FAR": _rate(event, "far", MONTH),
        **{f"SNR {name}": _number(event[f"snr_{name}"], 1) for name in detectors},
        "η₀": _number(event["eta0"], 2),
        "W": _number(event["w_xgb"], 2),
        **({"Bank edge": _flag(event["at_bank_edge"])} if "at_bank_edge" in event else {}),
    }


def _known(event: dict[str, Any]) -> Cell:
    """Return the name of the known event, if any. New candidates sort first."""
    if event["catalog_name"]:
        return Cell(event["catalog_name"], event["time"])
    return Cell("new", 0) if event["is_new"] else Cell("\N{EN DASH}", None)


def _source_cells(event: dict[str, Any]) -> dict[str, Cell]:
    return {
        "Source chirp mass (M☉)": _estimate(
            event, "mchirp_source", _digits(event["mchirp_source"])
        ),
        "Distance (Mpc)": _estimate(event, "distance", 0),
        "p BNS": _probability(event["p_bns"]),
        "p NSBH": _probability(event["p_nsbh"]),
        "p BBH": _probability(event["p_bbh"]),
    }


def _stages(found_by: str) -> Cell:
    return Cell(found_by.replace("+", " and "), len(found_by))


def _burst_cells(event: dict[str, Any]) -> dict[str, Cell]:
    return {
        "Frequency (Hz)": _number(event["central_frequency"], 0),
        "Bandwidth (Hz)": _number(event["bandwidth"], 1),
        "Duration (ms)": _number(1000 * event["duration"], 0),
        "hrss (10⁻²² Hz⁻½)": _number(1e22 * event["hrss"], 2),
        "Network correlation": _number(event["network_correlation"], 2),
        "Burst η₀": _number(event["burst_eta0"], 2),
        "Burst W": _number(event["burst_w_xgb"], 2),
    }


def _digits(mass: float) -> int:
    """Return the decimal places to show of a mass. Light binaries are measured best."""
    return 3 if mass < 2 else 2 if mass < 10 else 1


def _number(value: float, digits: int) -> Cell:
    if math.isnan(value):
        return Cell("\N{EN DASH}", None)
    return Cell(f"{value:z.{digits}f}".replace("-", "\N{MINUS SIGN}"), value)


def _flag(is_set: bool) -> Cell:
    return Cell("yes" if is_set else "no", int(is_set))


def _rate(event: dict[str, Any], column: str, period: float) -> Cell:
    far = event[column]
    return Cell(false_alarms(event, column, period), far if math.isfinite(far) else None)


def _probability(value: float) -> Cell:
    return _number(value, 2) if math.isnan(value) else Cell(probability(value), value)


def _estimate(event: dict[str, Any], name: str, digits: int) -> Cell:
    median, low, high = (event[name + ending] for ending in ("", "_low", "_high"))
    if math.isnan(median):  # the event has no template, or no distance
        return _number(median, digits)
    reach = f"+{high - median:.{digits}f}", f"\N{MINUS SIGN}{median - low:.{digits}f}"
    return _number(median, digits)._replace(interval=reach)
