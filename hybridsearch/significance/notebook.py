"""The candidates as a notebook shows them."""

from collections.abc import Mapping

import numpy as np

from hybridsearch.significance.table import candidate_table

_MOST_ROWS = 20
_FORMATS = {
    "name": "{}",
    "time": "{:.3f}",
    "stat": "{:.2f}",
    "found_by": "{}",
    "network_snr": "{:.1f}",
    "far_per_year": "{:.3g}",
    "p_astro": "{:.2f}",
    "mchirp": "{:.1f}",
    "mtotal": "{:.1f}",
    "chi_eff": "{:z.2f}",
    "distance": "{:,.0f}",
}


def notebook_table(columns: Mapping[str, np.ndarray]) -> str:
    """Return the main columns of the loudest events as HTML, with rates marked as in the report."""
    table = candidate_table(columns).head(_MOST_ROWS)
    if table.empty:
        return ""
    shown = table.filter(list(_FORMATS)).apply(lambda own: own.map(_FORMATS[own.name].format))
    for column, mark in (("far_exclusive_is_limit", "< "), ("far_exclusive_is_extrapolated", "~ ")):
        if column in table:
            shown["far_per_year"] = np.where(table[column], mark, "") + shown["far_per_year"]
    page = shown.replace({"nan": "-", "< inf": "no slides"}).to_html()
    if len(table) < len(columns["time"]):
        page += f"\n<p>These are the loudest {len(table)}; <code>to_pandas()</code> gives all.</p>"
    return page
