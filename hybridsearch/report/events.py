"""A search's result, in words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hybridsearch.bank.settings import BankSettings
from hybridsearch.physics.neutron_stars import MAX_STAR_MASS
from hybridsearch.pipeline.coverage import describe
from hybridsearch.report.significance import extrapolated, probability, significance_notes
from hybridsearch.report.words import counted, listed
from hybridsearch.significance.catalog import CrossMatch
from hybridsearch.significance.events import SearchResult
from hybridsearch.significance.far import MONTH, YEAR
from hybridsearch.strain.segments import duration, shared

_BAND_SLACK = 2  # Hz by which a band may fall short of the bank's without a note
_MOST_UNEXPLAINED = 10  # times that are pointed out for being loud in two detectors
_MOST_NAMED = 20  # new candidates that a note lists
_DEVICES = {"cpu": "the CPU", "cuda": "the GPU", "auto": "the cluster"}


def summary(result: SearchResult, loudest: int = 10) -> str:
    """Return what `hybrid-search` prints: a table of the loudest events, and notes on the run."""
    return "\n".join([*_table(result, loudest), "", *search_notes(result)])


def _table(result: SearchResult, loudest: int) -> list[str]:
    detectors = result.settings["detectors"]
    events = [result.event(i) for i in np.argsort(-result.events["stat"])[:loudest]]
    if not events:
        return ["No events."]
    heading = f"{'Name':<16}{'GPS time':>15}{'stat':>7}{'SNR':>6}{'FAR/month':>11}{'FAR/year':>11}"
    heading += f"{'p_astro':>9}{'mass1':>7}{'mass2':>7}"
    heading += "".join(f"{f'SNR {name}':>8}{'chisq':>7}" for name in detectors)
    if "found_by" in result.events:
        heading += f"{'Hz':>6}{'hrss':>9}  Found by"
    return [heading, *(_row(event, detectors) for event in events), *_footnotes(events)]


def _row(event: Mapping[str, Any], detectors: list[str]) -> str:
    cells = [
        f"{event['name']:<16}{event['time']:15.3f} {event['stat']:6.2f}",
        f" {event['network_snr']:5.1f}",
        *(f" {false_alarms(event, 'far_exclusive', period):>10}" for period in (MONTH, YEAR)),
        f"{probability(event['p_astro']):>9}",
        _number(event["mass1"], 7, 1),
        _number(event["mass2"], 7, 1),
    ]
    for name in detectors:
        cells += [_number(event[f"snr_{name}"], 8, 1), _number(event[f"chisq_{name}"], 7, 2)]
    if "found_by" in event:
        hrss = "-" if np.isnan(event["hrss"]) else f"{event['hrss']:.1e}"
        cells += [_number(event["central_frequency"], 6, 0), f"{hrss:>9}  {event['found_by']}"]
    if event.get("at_bank_edge"):
        cells.append("  *")
    return "".join(cells)


def _number(value: float, width: int, digits: int) -> str:
    return "-".rjust(width) if np.isnan(value) else f"{value:{width}.{digits}f}"


def _footnotes(events: list[dict[str, Any]]) -> list[str]:
    """Return the meaning of each mark that the table of these events uses."""
    marks = {false_alarms(event, "far_exclusive", MONTH)[0] for event in events}
    notes = []
    if any(event.get("at_bank_edge") for event in events):
        notes.append("* The best template is at the edge of the bank; the masses may lie beyond.")
    if "<" in marks:
        notes.append("< An upper limit: no event in the time slides was as loud.")
    if "~" in marks:
        notes.append("~ Extrapolated from quieter triggers, as the event rests on one detector.")
    return notes


def false_alarms(event: Mapping[str, Any], column: str, period: float) -> str:
    """Return an event's false alarms in a `period` (s), marked if a limit or extrapolated."""
    far = event[column]
    if not np.isfinite(far):
        return "no slides"
    count = far * period
    mark = "< " if event[f"{column}_is_limit"] else "~ " if extrapolated(event, column) else ""
    return mark + (f"{count:,.0f}" if count >= 10 else f"{count:.2g}")


def search_notes(result: SearchResult) -> list[str]:
    """Return sentences on what was searched and how, and on what was left out."""
    return [
        *_what_was_searched(result),
        *_bank_notes(result.settings),
        *significance_notes(result),
        *_guesses(result),
        *_narrow_bands(result),
        *_time_left_out(result),
        *_inpainting_notes(result),
        *_gpu_notes(result.settings),
    ]


def catalog_notes(result: SearchResult, match: CrossMatch) -> list[str]:
    """Return sentences on the known events that were found, new ones, and each that was missed."""
    found, missed = int(np.count_nonzero(match.names)), match.missed
    known = counted(found + len(missed), "known event")
    loudest_first = np.argsort(-result.events["stat"], kind="stable")
    new = result.columns["name"][loudest_first][match.is_new[loudest_first]].tolist()
    more = f" and {len(new) - _MOST_NAMED:,} more" if len(new) > _MOST_NAMED else ""
    return [
        f"Found {found:,} of {known} in the time searched.",
        f"New: {', '.join(new[:_MOST_NAMED])}{more}."
        if new
        else "No significant candidate is new.",
        *(
            f"Missed: {name} at GPS {gps:.1f}" + (f", in {catalog}." if catalog else ".")
            for name, gps, catalog in zip(missed.name, missed.gps, missed.catalog, strict=True)
        ),
    ]


def _what_was_searched(result: SearchResult) -> list[str]:
    settings = result.settings
    devices = " and ".join(_DEVICES[name] for name in settings["device"].split(", "))
    lines = [
        f"Searched {result.livetime:,.1f} s of {listed(settings['detectors'])} on {devices}, "
        f"and found {counted(len(result.events['time']), 'event')} with a ranking statistic (stat) "
        f"above {settings['floor']}."
    ]
    if len(result.networks) > 1:
        times = (f"{duration(own):,.1f} s of {name}" for name, own in result.networks.items())
        lines.append(f"By detector network, that is {', '.join(times)}.")
    return lines


def _bank_notes(settings: Mapping[str, Any]) -> list[str]:
    """Return the masses that each bank covers, and how its events are ranked."""
    lines, lightest = [], []
    records = zip(settings["banks"], settings["bank_settings"], settings["models"], strict=True)
    for bank, record, model in records:
        bank_settings = BankSettings.from_record(record)
        lines.append(f"The bank {bank} covers {bank_settings.coverage}.")
        lightest.append(bank_settings.min_mass)
        if bank_settings.fault:  # release 0.1.0 built such banks
            lines.append(f"Mergers are missed, as some templates have {bank_settings.fault}.")
        if model:
            lines.append(f"The XGBoost model {model} lowers the stat of glitch-like events.")
        else:
            lines.append("No XGBoost model was used with it; hybrid-train-xgb can train one.")
    if lightest and min(lightest) >= MAX_STAR_MASS:
        lines.append("Neutron stars were not searched for; --bank broad covers them.")
    for name in settings.get("template_free_stages", ()):
        lines.append(f"The stage {name} searched without templates, and gives no masses.")
    for model in settings.get("burst_models", ()):
        lines.append(
            f"The XGBoost model {model} ranks the bursts, which need two detectors."
            if model
            else "No XGBoost model ranked the bursts, so pairs of glitches rank high."
        )
    return lines


def _gpu_notes(settings: Mapping[str, Any]) -> list[str]:
    reason = settings.get("no_gpu")
    share = " for some chunks" if "cuda" in settings.get("device", "") else ""
    return [f"No GPU was used{share}, because {reason}."] if reason else []


def _time_left_out(result: SearchResult) -> list[str]:
    settings = result.settings
    lines = [
        f"{name} was dead or out of lock, and left out, for {seconds:,.1f} s."
        for name, seconds in settings.get("out_of_lock_seconds", {}).items()
        if seconds
    ]
    if skipped := describe(result.skipped):
        lines.append(f"Time not searched: {skipped}.")
    lines += veto_notes(result)
    if (repeated := settings.get("repeated_seconds", 0)) >= 0.05:
        lines.append(f"The inputs overlap by {repeated:,.1f} s, which were searched only once.")
    if ignored := settings["ignored_detectors"]:
        lines.append(f"The strain of {' and '.join(ignored)} was not used.")
    return lines


def veto_notes(result: SearchResult) -> list[str]:
    """Return a sentence on any lists that vetoed nothing."""
    idle = result.settings.get("idle_vetoes")
    return [f"No time was vetoed by {' or '.join(idle)}."] if idle else []


def _inpainting_notes(result: SearchResult) -> list[str]:
    lines = []
    if gaps := _by_detector(result.inpainted):
        lines.append(f"Short gaps were inpainted, with their tapers: {gaps}.")
    if glitches := _by_detector(result.removed):
        lines.append(f"Loud glitches were gated and inpainted: {glitches}.")
    in_two_detectors = shared(result.removed.values())
    at_an_edge = np.isin(in_two_detectors, result.searched).any(axis=1)
    return lines + [
        f"Look at GPS {start:.1f}: a transient that fits no template was gated in two detectors."
        for start, _ in in_two_detectors[~at_an_edge][:_MOST_UNEXPLAINED]
    ]


def _by_detector(segments: dict[str, np.ndarray]) -> str:
    """Return the number and length of each detector's segments, in words."""
    return ", ".join(
        f"{len(own):,} ({duration(own):,.1f} s) in {name}"
        for name, own in segments.items()
        if len(own)
    )


def _guesses(result: SearchResult) -> list[str]:
    """Return a line for each kind of guess that was made about the strain."""
    guesses = {
        "whitened_detectors": "Already whitened: {}; O3's noise spectrum was assumed",
        "unknown_units": "Not in units of strain: {}; the scale was guessed from the noise level",
    }
    return [
        words.format(", ".join(_when_guessed(result, name) for name in names))
        + ", so the report gives no inspiral range."
        for setting, words in guesses.items()
        if (names := result.settings.get(setting))
    ]


def _when_guessed(result: SearchResult, detector: str) -> str:
    """Return a detector's name, with the time of the guess if that was not all of its time."""
    noise = result.details.noise[result.details.noise.detector == detector.encode()]
    segments = noise.span[np.isnan(noise.range[:, 0])]
    if len(segments) in (0, len(noise)):
        return detector
    return f"{detector} for {duration(segments):,.1f} s from GPS {segments.min():.0f}"


def _narrow_bands(result: SearchResult) -> list[str]:
    """Return a line for each detector whose band was, at any time, narrower than the bank's."""
    noise, lines = result.details.noise, []
    live, frequencies = np.isfinite(noise.asd), noise.frequencies
    lowest = frequencies[live.argmax(axis=1)]
    highest = frequencies[::-1][live[:, ::-1].argmax(axis=1)]
    f_lower = result.f_lower
    whole = (f_lower + _BAND_SLACK < frequencies) & (frequencies[-1] - _BAND_SLACK > frequencies)
    narrow = np.any(whole & ~live, axis=1)
    for name in result.settings["detectors"]:
        if (rows := narrow & (noise.detector == name.encode())).any():
            band = f"{_spread(lowest[rows])} to {_spread(highest[rows])} Hz"
            within = (lowest[rows, None] < frequencies) & (highest[rows, None] > frequencies)
            if notches := np.sum(within & ~live[rows], axis=1).max():
                band += f", less up to {notches} Hz within it,"
            lines.append(
                f"Band used in {name}: {band} for {duration(noise.span[rows]):,.1f} s; the search "
                f"starts at {f_lower:g} Hz, but the rest had been filtered out of the input."
            )
    return lines


def _spread(values: np.ndarray) -> str:
    return "-".join(f"{value:.0f}" for value in dict.fromkeys([values.min(), values.max()]))
