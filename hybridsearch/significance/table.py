"""The events as a catalogue lists them, with the columns that follow from the stored ones."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from hybridsearch.physics.detectors import DETECTORS
from hybridsearch.significance.far import MONTH, YEAR

if TYPE_CHECKING:
    import pandas as pd

_FIRST = (
    "name",
    "catalog_name",
    "is_new",
    "time",
    "stat",
    "found_by",
    "network_snr",
    "p_astro",
    "far_per_year",
    "far_per_month",
    "far_exclusive",
    "far_exclusive_is_limit",
    "far",
)
_LAST_GPS = 2**31  # s, in 2048; LAL gives no later date


def derived_columns(events: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the columns that an events file does not store, since they follow from the others."""
    snr = [events[f"snr_{name}"] for name in DETECTORS if f"snr_{name}" in events]
    return {
        "name": event_names(events["time"], events["stat"]),
        "network_snr": np.sqrt(np.nansum(np.square(snr), axis=0)),
        "far_per_year": events["far_exclusive"] * YEAR,
        "far_per_month": events["far_exclusive"] * MONTH,
        **_by_class(events),
        **({"found_by": events["found_by"].astype(str)} if "found_by" in events else {}),
    }


def _by_class(events: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return `p_astro` divided among the kinds of source, which release 0.1.0 did not estimate."""
    if "bns_fraction" not in events:
        return {}
    bns, nsbh = events["bns_fraction"], events["nsbh_fraction"]
    fractions = {"p_bns": bns, "p_nsbh": nsbh, "p_bbh": np.maximum(1 - bns - nsbh, 0)}
    return {name: events["p_astro"] * fraction for name, fraction in fractions.items()}


def event_names(time: np.ndarray, stat: np.ndarray) -> np.ndarray:
    """Return names such as GW150914_095045, from the UTC second in which each event falls.

    Clustering leaves at most two events in a second. The quieter one's name ends in b.
    """
    import lal  # slow to import

    def name(second: int) -> str:
        if not 0 <= second < _LAST_GPS:
            return f"GPS{second}"
        year, month, day, *clock = lal.GPSToUTC(second)[:6]
        return "GW{:02}{:02}{:02}_{:02}{:02}{:02}".format(year % 100, month, day, *clock)

    seconds, loudest_first = np.floor(time).astype(int), np.argsort(-stat, kind="stable")
    _, first_in_second = np.unique(seconds[loudest_first], return_index=True)
    endings = np.full(len(time), "b")
    endings[loudest_first[first_in_second]] = ""
    return np.strings.add(np.array([name(second) for second in seconds.tolist()], str), endings)


def candidate_table(columns: Mapping[str, np.ndarray]) -> "pd.DataFrame":
    """Return every column, loudest first. The index is the event's row in the events file."""
    import pandas as pd

    order = [*(name for name in _FIRST if name in columns), *sorted(set(columns) - set(_FIRST))]
    table = pd.DataFrame({name: columns[name] for name in order})
    return table.rename_axis("event").sort_values("stat", ascending=False, kind="stable")
