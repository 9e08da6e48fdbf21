"""How often the 90% intervals hold the truth, from SNR 8 to 50 and for real mergers.

python benchmarks/estimates.py [--dataset 2]
python benchmarks/estimates.py --light --duration 4096    # neutron stars and light black holes
"""

import argparse
import csv
import functools
import itertools

import lal
import numpy as np
import signals
from real_events import open_event

from hybridsearch import search
from hybridsearch.bank.regions import regions
from hybridsearch.bank.settings import BankSettings
from hybridsearch.evaluation.campaign import campaign_dataset, redraw
from hybridsearch.physics.cosmology import redshift_at
from hybridsearch.physics.detectors import DETECTORS
from hybridsearch.physics.populations import LIGHT_BINARIES, binary_class
from hybridsearch.physics.waveforms import PARAMETERS, effective_spin
from hybridsearch.simulation.injections import Injections

QUANTITIES = ("mchirp", "mtotal", "chi_eff", "distance", "mchirp_source", "mass1_source")
SNR_EDGES, CHIRP_MASS_EDGES = (8, 12, 20, 32, 50), (6, 10, 15, 25, 44)
SPACING = 16  # s between injections
PUBLISHED = {  # GWOSC's columns, by ours
    "distance": "luminosity_distance",
    "mchirp_source": "chirp_mass_source",
    "mass1_source": "mass_1_source",
    "mass2_source": "mass_2_source",
    "chi_eff": "chi_eff",
}


def seen_angles(population, tc, rng):
    """Places and orientations as often as they are detected: by the cube of their amplitude."""
    pool = population.draw(64 * len(tc), rng)
    names = ("ra", "dec", "polarization", "inclination")
    ra, dec, polarization, inclination = (pool[name] for name in names)
    longitude = ra - np.repeat([lal.GreenwichMeanSiderealTime(time) for time in tc], 64)
    cosine, power = np.cos(inclination), 0
    for name in ("H1", "L1"):
        plus, cross, _ = DETECTORS[name].response(dec, longitude, polarization)
        power += (plus * (1 + cosine**2) / 2) ** 2 + (cross * cosine) ** 2
    weights = power.reshape(len(tc), 64) ** 1.5
    picks = [64 * row + rng.choice(64, p=own / own.sum()) for row, own in enumerate(weights)]
    return {name: pool[name][picks] for name in names}


def draw(population, curves, tc, rng):
    """Even in ln SNR, with as many in each bin of chirp mass and in the bank's heavy tail."""
    pool = population.draw(500 * len(tc), rng)
    bins = np.digitize(pool["mchirp"], CHIRP_MASS_EDGES)
    rarity = 1 / np.bincount(bins)[bins]
    picks = rng.choice(len(bins), len(tc), p=rarity / rarity.sum())
    columns = {name: values[picks] for name, values in pool.items()}
    heavy = rng.random(len(tc)) < 1 / len(CHIRP_MASS_EDGES)
    tail = regions(BankSettings())[1].draw(rng, heavy.sum())
    columns["mass1"][heavy], columns["mass2"][heavy] = tail[:, :2].T
    columns |= seen_angles(population, tc, rng)
    snr = 8 * (50 / 8) ** rng.random(len(tc))
    return signals.at_snr(columns, population.static_args, curves, tc, snr)


def draw_light(name, _, curves, tc, rng):
    """A class of `LIGHT_BINARIES`, even in ln SNR from 9 to 40."""
    population = LIGHT_BINARIES[name]
    columns = population.draw(len(tc), rng) | seen_angles(population, tc, rng)
    snr = 9 * (40 / 9) ** rng.random(len(tc))
    return signals.at_snr(columns, population.static_args, curves, tc, snr)


def truths(injections: Injections):
    mass1, mass2, *spins = (injections[name] for name in PARAMETERS)
    mchirp, distance = injections["mchirp"], injections["distance"]
    stretch = 1 + redshift_at(distance)
    chi_eff = effective_spin(mass1, mass2, *spins)
    return np.array([mchirp, mass1 + mass2, chi_eff, distance, mchirp / stretch, mass1 / stretch])


def searched(draw, seed, bank, args):
    """The injections that a bank found, and their events."""
    noise = campaign_dataset(args.dataset, args.duration, seed, signals.PSDS)
    dataset = redraw(signals.every(noise, SPACING), draw, args.workers)
    events = search(dataset.foreground, bank=bank, slides=0, workers=args.workers).events
    rows, found = np.nonzero(np.abs(events["time"][:, None] - dataset.injections["tc"]) < 0.2)
    print(f"{len(found)} of {len(dataset.injections)} found")
    return dataset.injections[found], {name: column[rows] for name, column in events.items()}


def by_mass(injections):
    heavy, mchirp = injections["mass1"] > 50, injections["mchirp"]
    groups = {
        f"mchirp {least}-{most}": ~heavy & (least <= mchirp) & (mchirp < most)
        for least, most in itertools.pairwise(CHIRP_MASS_EDGES)
    }
    return groups | {"mass1 50-200": heavy}


def show_coverage(injections, events, groups):
    """Print the share of the intervals that hold the truth, and their median half width."""
    true = truths(injections)
    low, high = (np.array([events[q + end] for q in QUANTITIES]) for end in ("_low", "_high"))
    inside = (low <= true) & (true <= high)
    width = (high - low) / 2 / np.where(np.equal(QUANTITIES, "chi_eff")[:, None], 1, true)

    groups, snr = {"all": np.ones(len(injections), bool)} | groups, injections["snr"]
    for least, most in itertools.pairwise(SNR_EDGES):
        groups[f"snr {least}-{most}"] = (least <= snr) & (snr < most)
    print(" " * 18, *(f"{name:>15}" for name in QUANTITIES))
    for name, own in groups.items():
        shares, widths = inside[:, own].mean(axis=1), np.median(width[:, own], axis=1)
        errors = np.sqrt(shares * (1 - shares) / own.sum())
        cells = (
            f"{100 * p:4.0f}±{100 * e:.0f}% ({w:.2g})"
            for p, e, w in zip(shares, errors, widths, strict=True)
        )
        print(f"{name:>12} {own.sum():5}", *cells)


def show_classes(injections, events):
    """Print the mean shares of BNS and NSBH in the posterior, by true class in the source frame."""
    stretch = 1 + redshift_at(injections["distance"])
    true = binary_class(injections["mass1"] / stretch, injections["mass2"] / stretch)
    bns, nsbh = events["bns_fraction"], events["nsbh_fraction"]
    likeliest = np.array(list(LIGHT_BINARIES))[np.argmax([bns, nsbh, 1 - bns - nsbh], axis=0)]
    for name in LIGHT_BINARIES:
        if (own := true == name).any():
            shares = f"BNS {bns[own].mean():.2f}, NSBH {nsbh[own].mean():.2f}"
            print(f"True {name}: {shares}; likeliest in {signals.share(likeliest[own] == name)}")


def show_light_binaries(args):
    """Print the coverage in each light class, and how its binaries are classified."""
    for seed, name in enumerate(LIGHT_BINARIES, args.seed):
        print(name, end=": ")
        injections, events = searched(functools.partial(draw_light, name), seed, "broad", args)
        in_plane = np.hypot(injections["spin1x"], injections["spin1y"])
        groups = {} if name == "bns" else {"in plane <0.3": in_plane < 0.3, ">0.3": in_plane >= 0.3}
        show_coverage(injections, events, groups)
        show_classes(injections, events)


def show_real_events():
    """Print our intervals beside the medians of each merger's latest version in a GWTC."""
    folder = signals.DATA / "events"
    versions = csv.DictReader((folder / "gwosc_event_versions.csv").read_text().splitlines())
    in_gwtc = [row for row in versions if "GWTC" in row["catalog"] and row["luminosity_distance"]]
    inside = []
    for merger in csv.DictReader((folder / "catalog.csv").read_text().splitlines()):
        gps = float(merger["gps"])
        if own := [row for row in in_gwtc if abs(float(row["gps"]) - gps) < 1]:
            published = max(own, key=lambda row: int(row["version"]))
            result = search(open_event(merger["files"]), slides=0, workers=1)
            event = result.event(np.abs(result.events["time"] - gps).argmin())
            compared = [
                (event[ours + "_low"], float(published[theirs]), event[ours + "_high"])
                for ours, theirs in PUBLISHED.items()
            ]
            inside.append([low <= median <= high for low, median, high in compared])
            print(merger["name"], *("{:8.2f} <{:8.2f} <{:8.2f};".format(*c) for c in compared))
    counts = zip(PUBLISHED, np.sum(inside, axis=0), strict=True)
    print(f"Inside, of {len(inside)}:", ", ".join(f"{name} {count}" for name, count in counts))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dataset", type=int, default=3)
    parser.add_argument("--duration", type=int, default=20_480)
    parser.add_argument("--seed", type=int, default=72)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--light", action="store_true", help="light binaries, with the bank broad")
    args = parser.parse_args()

    print("Coverage, and median half width (relative, but for spin)")
    if args.light:
        show_light_binaries(args)
        return
    injections, events = searched(draw, args.seed, "bbh", args)
    show_coverage(injections, events, by_mass(injections))
    show_real_events()


if __name__ == "__main__":
    main()
