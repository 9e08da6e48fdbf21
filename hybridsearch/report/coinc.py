"""A candidate as GraceDB takes it: a coinc.xml, which BAYESTAR also reads, and a p_astro.json."""

import hashlib
import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import lal
import numpy as np
from igwn_ligolw import ligolw, lsctables
from igwn_ligolw.utils import write_filename
from lalmetaio.series import build_COMPLEX8TimeSeries, make_psd_xmldoc

from hybridsearch.bank.settings import SHORT, BankSettings, part_number
from hybridsearch.errors import InputError
from hybridsearch.files import FileName, atomic, write_whole
from hybridsearch.filtering.chisq import DEGREES
from hybridsearch.followup.snapshots import Snapshots
from hybridsearch.physics.waveforms import APPROXIMANT, PARAMETERS, amplitude_and_phase, chirp_mass
from hybridsearch.report.choice import with_template
from hybridsearch.significance.events import SearchResult
from hybridsearch.strain.channels import detector_of
from hybridsearch.strain.hdf import refuse_strain

_CONVENTION = "pycbc"  # BAYESTAR reads the sign of the phase from the program's name
_HALF = 0.1  # s of SNR to each side
_CLEAR_SNR = 4.0  # a quieter peak may be noise, so its series is centred on the event instead
_DEAF_ASD = 1e-18  # per root Hz, for bands that were not searched
_CLASSES = {"BNS": "p_bns", "NSBH": "p_nsbh", "BBH": "p_bbh"}


def channels_of(result: SearchResult, given: Collection[str] = ()) -> dict[str, str]:
    """Return each detector's channel, where the search recorded it or it is `given`.

    A name such as GDS-CALIB_STRAIN is every detector's, and H1:GDS-CALIB_STRAIN is one's.
    """
    channels = dict(result.settings.get("strain_channels", {}))
    for name in [given] if isinstance(given, str) else given:
        detectors = [detector_of(name)] if ":" in name else result.settings["detectors"]
        channels |= dict.fromkeys(detectors, name.split(":")[-1])
    return channels


def sigmasq(event: Mapping[str, Any], snapshots: Snapshots) -> np.ndarray:
    """Return 4 int |h|² / PSD df in each detector, for the template best placed at 1 Mpc."""
    frequencies = np.flatnonzero(np.isfinite(snapshots.asd).any(axis=0))  # in bins of 1 Hz
    binary = np.array([[event[name] for name in PARAMETERS]])
    amplitude, _ = amplitude_and_phase(binary, frequencies.astype(float))
    return 4 * np.sum((amplitude / snapshots.asd[:, frequencies]) ** 2, axis=1)


def template_f_lower(result: SearchResult, event: Mapping[str, Any]) -> float:
    """Return the frequency in Hz from which an event's template was filtered."""
    settings = BankSettings.from_record(result.settings["bank_settings"][event["bank_id"]])
    has_long_templates = settings.max_star_spin is not None
    is_long = has_long_templates and part_number(event["mass1"], event["mass2"]) != SHORT
    return (settings.long_band if is_long else settings.band).f_lower


def source_classes(event: Mapping[str, Any]) -> dict[str, float]:
    """Return the probabilities in a p_astro.json, or none if the event has none."""
    classes = {name: event.get(column, np.nan) for name, column in _CLASSES.items()}
    classes["Terrestrial"] = 1 - event["p_astro"]
    return classes if np.isfinite(list(classes.values())).all() else {}


def write_p_astro(result: SearchResult, index: int, path: FileName) -> None:
    """Write the p_astro.json of the event in row `index` of `result.events`."""
    refuse_strain(Path(path))
    event = result.event(index)
    if not (classes := source_classes(event)):
        raise InputError(
            f"the event at {event['time']:.3f} has no p_astro or no source masses; search again, "
            "with more calibrated strain or with --background"
        )
    write_whole(Path(path), json.dumps(classes).encode())


def bayestar_options(result: SearchResult) -> list[str]:
    """Return the options that make `bayestar-localize-coincs` assume the search's own templates."""
    return ["--waveform", APPROXIMANT, "--f-low", f"{result.f_lower:g}"]


def write_coinc(
    result: SearchResult, index: int, path: FileName, channels: Collection[str] = ()
) -> None:
    """Write the event in row `index` of `result.events`, which must be among `result.loud`.

    The document holds the PSDs, but BAYESTAR reads them only from a second argument or from a file
    that the document names. So a copy of them is written beside it, and it may then be renamed.
    Its `coinc_event_id`, after which BAYESTAR names the map, is the event's rank from 1.
    `channels` are named instead of those that the search recorded.
    """
    refuse_strain(Path(path))
    event, snapshots = with_template(result, index)
    rank = int(np.flatnonzero(result.loud == index)[0]) + 1
    names = snapshots.detector.astype(str).tolist()
    psds = dict(zip(names, map(_psd, snapshots.asd), strict=True))
    psd_path = Path(path).with_name(_psd_name(event, snapshots))
    document = ligolw.Document()
    root = document.appendChild(ligolw.LIGO_LW())
    far, version = event["far_exclusive"], result.versions["hybridsearch"]
    centres = [
        peak - snapshots.reach if event[f"snr_{name}"] > _CLEAR_SNR else 0
        for name, peak in zip(names, snapshots.peak.tolist(), strict=True)
    ]
    singles = [_single(event, snapshots, i, centre) for i, centre in enumerate(centres)]
    for single, power in zip(singles, sigmasq(event, snapshots).tolist(), strict=True):
        single["alpha6"] = template_f_lower(result, event)  # where PyCBC keeps it
        single["channel"] = channels_of(result, channels).get(single["ifo"])
        if _is_calibrated(result, single["ifo"]):
            single.update(sigmasq=power, eff_distance=power**0.5 / single["snr"])
    tables: dict[str, list[dict[str, Any]]] = {
        "process": [
            {"process_id": 0, "program": _CONVENTION, "comment": f"hybridsearch {version}"}
        ],
        "process_params": [
            {
                "process_id": 0,
                "program": _CONVENTION,
                "param": "--reference-psd",
                "type": "lstring",
                "value": psd_path.name,
            }
        ],
        "time_slide": [
            {"process_id": 0, "time_slide_id": 0, "instrument": name, "offset": 0.0}
            for name in names
        ],
        "coinc_definer": [
            {
                "coinc_def_id": 0,
                "search": "inspiral",
                "search_coinc_type": 0,
                "description": "sngl_inspiral<-->sngl_inspiral coincidences",
            }
        ],
        "coinc_event": [
            {
                "process_id": 0,
                "coinc_def_id": 0,
                "coinc_event_id": rank,
                "time_slide_id": 0,
                "instruments": ",".join(names),
                "nevents": len(names),
                "likelihood": event["stat"],
            }
        ],
        "coinc_event_map": [
            {"coinc_event_id": rank, "table_name": "sngl_inspiral", "event_id": i}
            for i in range(len(names))
        ],
        "coinc_inspiral": [
            {
                "coinc_event_id": rank,
                "ifos": ",".join(names),
                **_end(event, 0),
                "mass": singles[0]["mtotal"],
                "mchirp": singles[0]["mchirp"],
                "snr": float(np.linalg.norm([event[f"snr_{name}"] for name in names])),
                "combined_far": far if np.isfinite(far) else None,
            }
        ],
        "sngl_inspiral": singles,
    }
    for name, rows in tables.items():
        root.appendChild(_table(name, rows))
    for i, centre in enumerate(centres):
        root.appendChild(_snr_series(event, snapshots, i, centre))
    make_psd_xmldoc(psds, root)
    _write(make_psd_xmldoc(psds), psd_path, compress="gz")
    _write(document, Path(path), compress=False)


def _is_calibrated(result: SearchResult, detector: str) -> bool:
    """Return whether the search never had to guess the scale of a detector's strain."""
    guesses = ("whitened_detectors", "unknown_units")
    return not any(detector in result.settings.get(guess, ()) for guess in guesses)


def _psd_name(event: dict[str, Any], snapshots: Snapshots) -> str:
    """Name the PSDs by their content, so that no other search's can be taken for them."""
    digest = hashlib.sha256(snapshots.detector.tobytes() + snapshots.asd.tobytes()).hexdigest()
    return f"{event['time']:.3f}-psd-{digest[:8]}.xml.gz"


def _write(document: ligolw.Document, path: Path, compress: str | bool) -> None:
    with atomic(path) as scratch:
        write_filename(document, str(scratch), compress=compress, with_mv=False, trap_signals=None)


def _table(name: str, rows: list[dict[str, Any]]) -> ligolw.Table:
    """Return a table with all its standard columns, which readers expect; null if not given."""
    table = lsctables.TableByName[name].new()
    table.extend(table.RowType(**dict.fromkeys(table.columnnames) | row) for row in rows)
    return table


def _single(event: dict[str, Any], snapshots: Snapshots, i: int, centre: int) -> dict[str, Any]:
    """Return the trigger of row `i` of the snapshots, `centre` samples after the event."""
    name, z = snapshots.detector[i].decode(), snapshots.snr[i, snapshots.reach + centre]
    return {
        "process_id": 0,
        "event_id": i,
        "ifo": name,
        **_end(event, centre / snapshots.sample_rate),
        **{key: event[key] for key in PARAMETERS},
        **dict.fromkeys(("spin1x", "spin1y", "spin2x", "spin2y"), 0.0),
        "mtotal": event["mass1"] + event["mass2"],
        "mchirp": chirp_mass(event["mass1"], event["mass2"]),
        "f_final": snapshots.sample_rate / 2,
        "snr": float(abs(z)),
        "coa_phase": float(np.angle(z)),
        "chisq": event[f"chisq_{name}"] * DEGREES,
        "chisq_dof": DEGREES,
    }


def _gps(event: dict[str, Any], seconds: float) -> lal.LIGOTimeGPS:
    return lal.LIGOTimeGPS(event["time"]) + seconds


def _end(event: dict[str, Any], seconds: float) -> dict[str, int]:
    time = _gps(event, seconds)
    return {"end_time": time.gpsSeconds, "end_time_ns": time.gpsNanoSeconds}


def _snr_series(event: dict[str, Any], snapshots: Snapshots, i: int, centre: int) -> ligolw.LIGO_LW:
    rate = snapshots.sample_rate
    half = int(_HALF * rate)
    series = lal.CreateCOMPLEX8TimeSeries(
        "snr", _gps(event, (centre - half) / rate), 0, 1 / rate, lal.DimensionlessUnit, 2 * half + 1
    )
    series.data.data = snapshots.snr[i, snapshots.reach + centre - half :][: 2 * half + 1]
    element = build_COMPLEX8TimeSeries(series)
    element.appendChild(ligolw.Param.from_pyvalue("event_id", i))
    return element


def _psd(asd: np.ndarray) -> lal.REAL8FrequencySeries:
    series = lal.CreateREAL8FrequencySeries("psd", 0, 0, 1.0, lal.SecondUnit, len(asd))
    series.data.data = np.minimum(asd.astype(float), _DEAF_ASD) ** 2
    return series
