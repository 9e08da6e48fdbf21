"""Times and lengths of time as people read them."""

import datetime

import lal

_UNITS = {"years": 31_557_600, "days": 86_400, "hours": 3600}


def utc(gps: float) -> str:
    """To the millisecond, such as 2015-09-14 09:50:45.424; a leap second is second 60."""
    whole, milliseconds = divmod(round(gps * 1000), 1000)
    *minute, second = lal.GPSToUTC(whole)[:6]
    return f"{datetime.datetime(*minute):%Y-%m-%d %H:%M}:{second:02}.{milliseconds:03}"


def lasting(seconds: float) -> str:
    for unit, size in _UNITS.items():
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:,.0f} s"
