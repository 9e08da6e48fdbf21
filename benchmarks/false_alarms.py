"""Unshifted events against the slides, in a day of Gaussian noise.

python benchmarks/false_alarms.py
"""

import argparse

import numpy as np
import signals

from hybridsearch.pipeline.search import search
from hybridsearch.significance.far import MONTH
from hybridsearch.simulation.datasets import make_dataset


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=201)
    parser.add_argument("--dataset", type=int, default=2)
    args = parser.parse_args()
    result = search(make_dataset(args.dataset, 86_400, args.seed, psds=signals.PSDS).background)
    print(f"Slid events above the floor: {result.background.far[0] * MONTH:,.0f} a month")
    for rate in (100, 1000, 3000):
        count, expected = (
            np.sum(result.events["far"] <= rate / MONTH),
            rate * result.livetime / MONTH,
        )
        sigma = (count - expected) / np.sqrt(expected)
        print(f"{rate:>5} a month: {count} events, {expected:.1f} expected ({sigma:+.1f} sigma)")


if __name__ == "__main__":
    main()
