"""Placing long templates: gather random binaries that none matches, and cover them greedily.

The idea is that of `placement.py`. There are too many templates to try each against each, so only
neighbours in a k-d tree are compared.
"""

import heapq
import itertools

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from tqdm import tqdm

from hybridsearch.bank.long_waveforms import LongBasis, LongWaveforms
from hybridsearch.bank.matches import InnerProduct, binary_floor, rounded
from hybridsearch.bank.regions import Region
from hybridsearch.bank.settings import MAX_TEMPLATES
from hybridsearch.errors import InputError

# The slope of the proposals' mass distribution, and the share of them still unmatched at which to
# stop. The first pass draws about as densely as the templates lie, and the second fills in.
_PASSES = ((-2.0, 0.04), (0.0, 0.028))
_FEWEST_PROPOSALS = 4000  # drawn at a time; later rounds draw a share `_GROWTH` of all before
_GROWTH = 0.35
_LEAST_GAIN = 3  # proposals that a new template must match; more give a smaller bank, more slowly
_NEIGHBOURS = 20  # of a proposal, that it may stand for
_REACH = 2.0  # the mismatch by distance, over that allowed, beyond which they are not tried
_MASS_STEP, _SPIN_STEP = 2.0**-15, 2.0**-7  # to which templates are rounded, so that files compress


def place_long(
    regions: list[Region], inner_product: InnerProduct, min_match: float, rng: np.random.Generator
) -> tuple[LongBasis, LongWaveforms]:
    """Return a basis for the regions, and templates that cover them."""
    pilot = np.vstack([region.draw(rng, 2000, -1) for region in regions])
    basis = LongBasis.of(pilot, inner_product)
    templates = basis.expand(_proposals(regions[0], rng, 1, 0))
    with tqdm(desc="Placing", unit=" long templates", leave=False, delay=2) as progress:
        for (slope, enough), region in itertools.product(_PASSES, regions):
            pool, drawn = templates[:0], 0
            while True:
                count = max(_FEWEST_PROPOSALS, round(_GROWTH * drawn))
                proposals = basis.expand(_proposals(region, rng, count, slope))
                is_unmatched = basis.best_match(proposals, templates, min_match) < min_match
                if is_unmatched.mean() < enough:
                    break
                pool, drawn = pool.concatenate([pool, proposals[is_unmatched]]), drawn + count
                chosen, is_left = _cover(_matching_pairs(pool, basis, min_match))
                templates, pool = templates.concatenate([templates, pool[chosen]]), pool[is_left]
                _check_size(len(templates))
                progress.update(len(chosen))
    return basis, templates


def _proposals(region: Region, rng: np.random.Generator, count: int, slope: float) -> np.ndarray:
    """Return random binaries with rounded parameters, which stay within the bank's limits."""
    binaries, settings = region.draw(rng, count, slope), region.settings
    masses = rounded(binaries[:, :2], _MASS_STEP * binary_floor(binaries[:, :2]))
    spins = np.trunc(binaries[:, 2:] / _SPIN_STEP) * _SPIN_STEP
    masses = masses.clip(settings.min_mass, settings.heaviest_component)
    return np.hstack([masses, spins.clip(settings.min_spin, settings.max_spin)])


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


def _cover(close: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return the proposals that in turn match the most still left, and a mask of those left.

    Stragglers are left to a later round, where they will have company.
    """
    is_left, sizes, chosen = np.ones(close.shape[0], bool), np.diff(close.indptr), []
    queue = [(-int(sizes[index]), index) for index in np.flatnonzero(sizes >= _LEAST_GAIN).tolist()]
    heapq.heapify(queue)
    while queue:
        promised, index = heapq.heappop(queue)
        matched = close.indices[close.indptr[index] : close.indptr[index + 1]]
        gain = int(np.count_nonzero(is_left[matched]))
        if gain == -promised:
            chosen.append(index)
            is_left[matched] = False
        elif gain >= _LEAST_GAIN:
            heapq.heappush(queue, (-gain, index))
    return np.array(chosen, int), is_left


def _check_size(templates: int) -> None:
    if templates > MAX_TEMPLATES:
        raise InputError(
            f"the bank needs over {MAX_TEMPLATES:,} templates; "
            "raise --min-mass or lower --min-match"
        )
