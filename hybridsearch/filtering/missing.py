"""Where a template's track crosses time that holds no strain."""

import numpy as np

from hybridsearch.bank.part import Part
from hybridsearch.strain.segments import contains

_MARGIN = 0.5  # s beyond each end of a template, within which a hole may touch it


def missing_nodes(
    part: Part, templates: np.ndarray, samples: np.ndarray, missing: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the entries whose tracks touch missing data, and the nodes that each passes there.

    `missing` has first and stop samples. The results have the shapes (n,) and (n, nodes).
    """
    rate, edges = part.band.sample_rate, missing.ravel()
    edges_before = edges.searchsorted(samples - (part.duration[templates] + _MARGIN) * rate)
    starts_in_hole = edges_before % 2 == 1
    touches = starts_in_hole | (edges.searchsorted(samples + _MARGIN * rate) > edges_before)
    entries = np.flatnonzero(touches)
    node_samples = samples[entries, None] + part.delay[templates[entries]] * rate
    return entries, contains(missing, node_samples)
