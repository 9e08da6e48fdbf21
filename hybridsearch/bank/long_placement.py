"""Placing long templates: gather random binaries that none matches, and cover them greedily.

The idea is that of `placement.py`. There are too many templates to try each against each, so only
neighbours in a k-d tree are compared.
"""

import heapq
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from tqdm import tqdm

from hybridsearch.bank.long_waveforms import LongBasis, LongWaveforms
from hybridsearch.bank.matches import InnerProduct, binary_floor, rounded
from hybridsearch.bank.regions import Region
from hybridsearch.bank.settings import MAX_TEMPLATES
from hybridsearch.errors import InputError


class _Pass(NamedTuple):
    """Proposals of one kind, which are drawn until few are left unmatched."""

    slope: float | None  # of their mass distribution; if None, they are neighbours of the templates
    looseness: float  # the mismatch that is allowed, as a multiple of the bank's
    enough: float  # the share still unmatched at which to stop
    least_gain: int  # proposals that a new template must match; more give a smaller bank, slowly


# The first draws about as densely as the templates lie, and the second evenly. The third seeks the
# holes that are left at edges and corners, where binaries are few but need many templates.
_PASSES = (_Pass(-2.0, 1.0, 0.04, 3), _Pass(0.0, 1.0, 0.028, 3), _Pass(None, 1.7, 0.01, 1))
# Real pairs of neutron stars crowd near 1.4 solar masses, and few more templates fit them better.
_BNS_PASS = _Pass(-3.0, 0.6, 0.05, 3)
_FEWEST_PROPOSALS = 4000  # drawn at a time; later rounds draw a share `_GROWTH` of all before
_GROWTH = 0.35
_NEIGHBOURS = 20  # of a proposal, that it may stand for
_REACH = 2.0  # the mismatch by distance, over that allowed, beyond which they are not tried
_MASS_STEP, _SPIN_STEP = 2.0**-15, 2.0**-7  # to which templates are rounded, so that files compress


def place_long(
    regions: list[Region], inner_product: InnerProduct, min_match: float, rng: np.random.Generator
) -> tuple[LongBasis, LongWaveforms]:
    """Return a basis for the regions, and templates that cover them."""
    pilot = np.vstack([region.draw(rng, 2000, -1) for region in regions])
    basis = LongBasis.of(pilot, inner_product)
    templates = basis.expand(_rounded(regions[0].draw(rng, 1), regions[0]))
    passes = [(region, each) for each in _PASSES for region in regions]
    passes += [(region, _BNS_PASS) for region in regions if region.name == "BNS"]
    with tqdm(desc="Placing", unit=" long templates", leave=False, delay=2) as progress:
        for region, (slope, looseness, enough, least_gain) in passes:
            match, pool, drawn = 1 - looseness * (1 - min_match), templates[:0], 0
            while True:
                count = max(_FEWEST_PROPOSALS, round(_GROWTH * drawn))
                proposals = basis.expand(_proposals(region, slope, count, templates, rng))
                is_unmatched = basis.best_match(proposals, templates, match) < match
                if is_unmatched.sum() <= enough * len(proposals):
                    break
                pool = pool.concatenate([pool, proposals[is_unmatched]])
                drawn += len(proposals)
                chosen, is_left = _cover(_matching_pairs(pool, basis, match), least_gain)
                templates, pool = templates.concatenate([templates, pool[chosen]]), pool[is_left]
                _check_size(len(templates))
                progress.update(len(chosen))
    return basis, templates


def _proposals(
    region: Region,
    slope: float | None,
    count: int,
    templates: LongWaveforms,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return `count` binaries of a slope, or else neighbours of at least as many templates."""
    if slope is not None:
        return _rounded(region.draw(rng, count, slope), region)
    repeated = np.tile(templates.binaries, (count // len(templates) + 1, 1))
    return _rounded(region.near(repeated, rng), region)


def _rounded(binaries: np.ndarray, region: Region) -> np.ndarray:
    """Return binaries with rounded parameters, which stay within the bank's limits."""
    masses = rounded(binaries[:, :2], _MASS_STEP * binary_floor(binaries[:, :2]))
    spins = np.trunc(binaries[:, 2:] / _SPIN_STEP) * _SPIN_STEP
    masses = masses.clip(region.settings.min_mass, region.settings.heaviest_component)
    return np.hstack([masses, spins.clip(*region.spin_limits(binaries[:, :2]))])


def _matching_pairs(pool: LongWaveforms, basis: LongBasis, min_match: float) -> sparse.csr_array:
    """Return which proposals match which. Each matches itself."""
    radius = np.sqrt(2 * _REACH * (1 - min_match))
    _, nearest = KDTree(pool.points).query(pool.points, _NEIGHBOURS, distance_upper_bound=radius)
    own, rank = np.nonzero(nearest < len(pool))
    other = nearest[own, rank]
    distinct = np.unique(np.minimum(own, other) * len(pool) + np.maximum(own, other))
    pairs = np.array(np.divmod(distinct, len(pool)))
    first, second = pairs[:, basis.matches(pool, pool, pairs) >= min_match]
    upper = sparse.csr_array((np.ones(len(first), bool), (first, second)), (len(pool), len(pool)))
    return upper + upper.T


def _cover(close: sparse.csr_array, least_gain: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the proposals that in turn match the most still left, and a mask of those left.

    Stragglers are left to a later round, where they will have company.
    """
    is_left, sizes, chosen = np.ones(close.shape[0], bool), np.diff(close.indptr), []
    queue = [(-int(sizes[index]), index) for index in np.flatnonzero(sizes >= least_gain).tolist()]
    heapq.heapify(queue)
    while queue:
        promised, index = heapq.heappop(queue)
        matched = close.indices[close.indptr[index] : close.indptr[index + 1]]
        gain = int(np.count_nonzero(is_left[matched]))
        if gain == -promised:
            chosen.append(index)
            is_left[matched] = False
        elif gain >= least_gain:
            heapq.heappush(queue, (-gain, index))
    return np.array(chosen, int), is_left


def _check_size(templates: int) -> None:
    if templates > MAX_TEMPLATES:
        raise InputError(
            f"the bank needs over {MAX_TEMPLATES:,} templates; "
            "raise --min-mass or lower --min-match"
        )
