"""Placing short templates: gather random binaries that none matches, and cover them greedily."""

from dataclasses import replace

import numpy as np
from tqdm import tqdm

from hybridsearch.bank.matches import InnerProduct
from hybridsearch.bank.regions import Region
from hybridsearch.bank.settings import MAX_SHORT_TEMPLATES
from hybridsearch.errors import InputError

_PROPOSALS = 2000  # drawn at a time
_POOL = 5000  # unmatched proposals covered at a time; a larger pool gives a smaller bank
# Slope of the proposals' mass distribution, their mismatch as a multiple of the bank's, and the
# share of them still unmatched at which to stop. The first pass puts extra templates among heavy
# binaries, where most detections are and few are needed; the last seeks holes among light ones.
_PASSES = ((3.0, 1 / 3, 0.2), (0.0, 1.0, 0.022), (-3.0, 1.5, 0.02))
# Many real mergers lie just above the core, where the first pass over a whole tail draws few. So it
# is repeated up to this factor in mass.
_NEAR_TAIL = 1.6


def place(
    regions: list[Region], inner_product: InnerProduct, min_match: float, rng: np.random.Generator
) -> np.ndarray:
    """Return binaries, shape (templates, 4), that cover the regions."""
    passes = [(region, *each) for each in _PASSES for region in regions]
    for tail in [region for region in regions if region.name == "heavy tail"]:
        near = replace(tail, heaviest=min(tail.heaviest, _NEAR_TAIL * tail.lightest))
        passes.append((near, *_PASSES[0]))
    binaries = regions[0].draw(rng, 1)
    with tqdm(desc="Placing", unit=" templates", leave=False, delay=2) as progress:
        for region, slope, looseness, enough in passes:
            match = 1 - looseness * (1 - min_match)
            templates = inner_product.embed(binaries)
            pool, drawn = np.empty((0, 4)), 0
            while not drawn or len(pool) + 100 > enough * drawn:
                proposals = region.draw(rng, _PROPOSALS, slope)
                factors, _ = inner_product.best_match(inner_product.embed(proposals), templates)
                pool, drawn = np.vstack([pool, proposals[factors < match]]), drawn + _PROPOSALS
                if len(pool) >= _POOL:
                    new = pool[_cover(inner_product.embed(pool), match)]
                    binaries = np.vstack([binaries, new])
                    _check_size(len(binaries))
                    templates = inner_product.embed(binaries)
                    pool, drawn = pool[:0], 0
                    progress.update(len(new))
    return binaries


def _cover(vectors: np.ndarray, match: float) -> list[int]:
    """Return the indices of vectors that match half of all; each matches the most still left.

    Stragglers are left to a later pool, where they will have company.
    """
    close = np.abs(vectors @ vectors.conj().T) >= match
    gain, waiting, chosen = close.sum(axis=1), np.ones(len(vectors), bool), []
    while waiting.mean() > 0.5:
        chosen.append(int(np.argmax(gain)))
        covered = waiting & close[chosen[-1]]
        gain -= close[covered].sum(axis=0)
        waiting &= ~covered
    return chosen


def _check_size(templates: int) -> None:
    if templates > MAX_SHORT_TEMPLATES:
        raise InputError(
            f"the bank needs over {MAX_SHORT_TEMPLATES:,} short templates; "
            "raise --min-mass or lower --min-match"
        )
