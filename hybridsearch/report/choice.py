"""Finding the candidate that a user means, and its data."""

from typing import Any

import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.followup.snapshots import Snapshots
from hybridsearch.significance.events import SearchResult
from hybridsearch.strain.times import TimeLike, gps_time

Choice = int | TimeLike | None  # a row of the events, a name, a time, or None for the loudest

_NEAR = 1.0  # s within which a time picks a candidate


def chosen_row(result: SearchResult, choice: Choice) -> int:
    """Return a candidate's row of `result.events`. Of several that fit, it is the loudest.

    A name may be cut short, as in GW150914. An integer is a row if there are so many, and
    otherwise a GPS time.
    """
    stat = result.events["stat"]
    if not len(stat):
        raise InputError("the search has no candidates; give the result of another")
    if isinstance(choice, int | np.integer) and 0 <= choice < len(stat):
        return int(choice)
    if choice is None:
        fits = np.ones(len(stat), bool)
    elif isinstance(choice, str) and choice.startswith(("GW", "GPS")):
        fits = np.strings.startswith(result.columns["name"], choice)
    else:
        fits = np.abs(result.events["time"] - gps_time(choice)) < _NEAR
    if not fits.any():
        raise InputError(f"there is no candidate {choice}; give a name or a time from hybrid-csv")
    return int(np.where(fits, stat, -np.inf).argmax())


def kept_data(result: SearchResult, index: int) -> Snapshots:
    """Return the data around the event in a row, which must be among `result.loud`."""
    if not len(snapshots := result.snapshots(index)):
        raise InputError(
            f"the event at {result.events['time'][index]:.3f} is too quiet for its data to have "
            "been kept; search the minute around it alone, with --start and --end"
        )
    return snapshots


def with_template(result: SearchResult, index: int) -> tuple[dict[str, Any], Snapshots]:
    """Return an event's columns and `kept_data`, for tools that start from its template."""
    event = result.event(index)
    if event["template_id"] < 0:
        raise InputError(
            f"the event at {event['time']:.3f} has no template; choose one that a bank found"
        )
    if (snapshots := kept_data(result, index)).is_burst.any():
        raise InputError(
            f"the event at {event['time']:.3f} is loud only as a burst, so its template's data "
            "were not kept; search the minute around it alone, without --burst"
        )
    return event, snapshots
