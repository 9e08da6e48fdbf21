"""The error that hybrid-sensitivity states, against the scatter between its seeds.

python benchmarks/volume_time.py
"""

import argparse

import numpy as np

import hybridsearch
from hybridsearch.significance.far import MONTH


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--injections", type=int, default=300)
    args = parser.parse_args()
    strain = [s.crop(s.start, s.end) for s in hybridsearch.simulate(2, 2048, 900).background]
    distances, errors = [], []
    for seed in range(args.seeds):
        measured = hybridsearch.sensitivity(
            strain, injections=args.injections, seed=seed, slides=200, workers=1
        )
        estimate = measured.sensitivity.at(10 / MONTH)
        distances.append(estimate.distance[0])
        errors.append(estimate.sampling_error[0])
    scatter = np.std(distances, ddof=1)
    print(
        f"Distance at 10 a month: {np.mean(distances):.0f} Mpc; scatter {scatter:.1f} ± "
        f"{scatter / np.sqrt(2 * args.seeds - 2):.1f}; stated sampling error {np.mean(errors):.1f}"
    )


if __name__ == "__main__":
    main()
