"""What the commands do, as functions. `docs/api.md` describes them."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from hybridsearch.bank.bank import DEFAULT_BANK
from hybridsearch.errors import InputError
from hybridsearch.files import FileName, FileNames, listed
from hybridsearch.physics.populations import PowerLawPeak
from hybridsearch.pipeline.search import SearchPlan
from hybridsearch.pipeline.selection import Selection
from hybridsearch.pipeline.shards import Shard
from hybridsearch.significance.events import SearchResult
from hybridsearch.stages.choice import trigger_stages
from hybridsearch.strain.lists import SegmentsLike
from hybridsearch.strain.masks import DEFAULT_MASKS
from hybridsearch.strain.objects import StrainLike, open_strain
from hybridsearch.strain.series import Series
from hybridsearch.strain.times import TimeLike
from hybridsearch.workers.journal import Journal

if TYPE_CHECKING:
    from distributed import Client

    from hybridsearch.evaluation.distances import Distances
    from hybridsearch.evaluation.efficiency import Efficiency
    from hybridsearch.evaluation.survey import Source
    from hybridsearch.evaluation.volume_time import VolumeTime
    from hybridsearch.physics.burst_populations import BurstPopulation
    from hybridsearch.physics.populations import Population
    from hybridsearch.report.evaluation import Evaluation
    from hybridsearch.simulation.datasets import Dataset
    from hybridsearch.simulation.glitches import Glitches
    from hybridsearch.simulation.injections import Injections
    from hybridsearch.simulation.segments import Segment
    from hybridsearch.training.train import Training


def search(
    *strain: StrainLike,
    sample_rate: float | None = None,
    gps_start: float | None = None,
    channels: Collection[str] = (),
    masks: str = DEFAULT_MASKS,
    start: TimeLike | None = None,
    end: TimeLike | None = None,
    segments: SegmentsLike | None = None,
    vetoes: SegmentsLike | None = None,
    detectors: str | Sequence[str] | None = None,
    bank: FileNames | None = DEFAULT_BANK,
    model: FileNames | None = "auto",
    burst: bool = False,
    slides: int | None = None,
    background: SearchResult | FileName | None = None,
    workers: int | None = None,
    device: str = "auto",
    client: "Client | None" = None,
    journal: Journal | None = None,
) -> SearchResult:
    """Search strain for mergers, as `hybrid-search` does.

    Parameters
    ----------
    strain
        Paths, gwpy or PyCBC time series, NumPy arrays, lists of these, or a dict of them by
        detector.
    sample_rate, gps_start
        For NumPy arrays: the rate in Hz, and the GPS time of the first sample.
    channels, masks
        For files: as `--channel` and `--masks`.
    start, end
        The GPS times or UTC dates between which to search. The data around them still serve for
        the spectrum.
    segments
        The time outside which the data are not used at all: GPS (start, end) pairs, files, gwpy's
        flags, or a dict of these by detector.
    vetoes
        Time, given likewise, that holds no zero-lag or background events and is no livetime.
    detectors
        Those to use, among H1, L1, V1 and K1; by default, all that the strain has. Each time is
        searched with those that have data then, from one to three.
    bank
        A bank file or the name of a shipped bank, or several; or None, to search only for bursts.
    model
        Model files, or None to rank by eta0. A bank that is given none gets the shipped model, if
        any, that was trained with it.
    burst
        Whether to search without templates too, where two or more detectors have data.
    slides
        The number of time slides, as far as the data have room for steps of 1/16 s. The default is
        100, or as many more as make 300,000 s of background.
    background
        An earlier, longer search with the same banks and models, or its events file. False-alarm
        rates and `p_astro` are then taken from it.
    workers
        The number of processes; by default, one for each core that is available.
    device
        `auto`, `cpu` or `cuda`.
    client
        A Dask client, whose workers then do the work. They must see the files at the same paths.
    journal
        An open journal, which keeps finished chunks and supplies those that it has already.
    """
    series = _open(strain, sample_rate, gps_start, channels, masks, start, end)
    selection = Selection.of(series, start, end, segments, vetoes, detectors)
    plan = SearchPlan.of(selection, trigger_stages(bank, model, burst), slides, background)
    return plan.run(workers, device, client, journal)


def search_shard(
    *strain: StrainLike,
    shard: tuple[int, int],
    sample_rate: float | None = None,
    gps_start: float | None = None,
    channels: Collection[str] = (),
    masks: str = DEFAULT_MASKS,
    start: TimeLike | None = None,
    end: TimeLike | None = None,
    segments: SegmentsLike | None = None,
    vetoes: SegmentsLike | None = None,
    detectors: str | Sequence[str] | None = None,
    bank: FileNames | None = DEFAULT_BANK,
    model: FileNames | None = "auto",
    burst: bool = False,
    slides: int | None = None,
    workers: int | None = None,
    device: str = "auto",
    client: "Client | None" = None,
    journal: Journal | None = None,
) -> Shard:
    """Search share I of N, as `hybrid-search --shard` does. The rest is as for `search`.

    Save each shard with its `write`, and give all the files to `merge`.
    """
    series = _open(strain, sample_rate, gps_start, channels, masks, start, end)
    selection = Selection.of(series, start, end, segments, vetoes, detectors)
    plan = SearchPlan.of(selection, trigger_stages(bank, model, burst), slides)
    return plan.run_shard(*shard, workers, device, client, journal)


def sensitivity(
    *strain: StrainLike,
    population: "Source | FileName | None" = None,
    injections: int = 2000,
    seed: int = 0,
    distances: "Distances | None" = None,
    sample_rate: float | None = None,
    gps_start: float | None = None,
    channels: Collection[str] = (),
    masks: str = DEFAULT_MASKS,
    start: TimeLike | None = None,
    end: TimeLike | None = None,
    segments: SegmentsLike | None = None,
    vetoes: SegmentsLike | None = None,
    detectors: str | Sequence[str] | None = None,
    bank: FileNames | None = DEFAULT_BANK,
    model: FileNames | None = "auto",
    burst: bool = False,
    slides: int | None = None,
    background: SearchResult | FileName | None = None,
    workers: int | None = None,
    device: str = "auto",
    client: "Client | None" = None,
    journal: Journal | None = None,
) -> "VolumeTime | Efficiency":
    """Measure a volume-time for mergers or an efficiency for bursts, as `hybrid-sensitivity` does.

    The parameters that are not listed here are as for `search`.

    Parameters
    ----------
    population
        A `PowerLawPeak` (by default, the one observed), `LogNormalMasses`, `NeutronStarBinaries`,
        `NeutronStarBlackHoles`, `SineGaussians`, `WhiteNoiseBursts` or `UserWaveforms`. Or else
        `Injections`, a file of them, or an `InjectionSet`, which reweights an LVK file.
    injections, seed
        How many to draw from a population, and the seed of the draw.
    distances
        How listed injections were drawn. Without this or their `volume`, they are only counted.
    slides
        By default, as many as make 30 months of background in two detectors.
    """
    from hybridsearch.evaluation.survey import (
        measure_sensitivity,
        open_injections,
        with_long_background,
    )

    if isinstance(population, FileName):
        population = open_injections(Path(population))
    if population is None:
        population = PowerLawPeak()
    series = _open(strain, sample_rate, gps_start, channels, masks, start, end)
    selection = Selection.of(series, start, end, segments, vetoes, detectors)
    plan = SearchPlan.of(selection, trigger_stages(bank, model, burst), slides, background)
    if slides is None:
        plan = with_long_background(plan)
    return measure_sensitivity(
        plan, population, injections, seed, distances, workers, device, client, journal
    )


def train(
    *strain: StrainLike,
    simulated: bool = False,
    bank: str | Path = DEFAULT_BANK,
    burst: bool = False,
    forms: Sequence[str] = ("residual",),
    signals: int | None = None,
    grid_search: bool = False,
    seed: int = 0,
    allow_worse: bool = False,
    sample_rate: float | None = None,
    gps_start: float | None = None,
    channels: Collection[str] = (),
    masks: str = DEFAULT_MASKS,
    start: TimeLike | None = None,
    end: TimeLike | None = None,
    segments: SegmentsLike | None = None,
    vetoes: SegmentsLike | None = None,
    detectors: str | Sequence[str] | None = None,
    workers: int | None = None,
    device: str = "auto",
    journal: Journal | None = None,
) -> "Training":
    """Train a ranking model for one bank on strain, as `hybrid-train-xgb` does.

    The parameters that are not listed here are as for `search`.

    Parameters
    ----------
    simulated
        Whether the strain is known to hold no mergers. Otherwise it is first searched for them.
    burst
        Whether to train the model for bursts instead, for which `bank` and `forms` do not matter.
    forms
        The forms of model to fit, of which the best on held-out time is kept.
    signals, seed
        How many injections to learn from, by default as for the command, and their seed.
    grid_search
        Whether to choose XGBoost's parameters from a grid.
    allow_worse
        Whether to return a model that does worse than the shipped one on held-out time.
    """
    from hybridsearch.training.train import SIGNALS
    from hybridsearch.training.train import train as train_model

    training = train_model(
        _open(strain, sample_rate, gps_start, channels, masks, start, end),
        simulated=simulated,
        bank=bank,
        burst=burst,
        forms=forms,
        signals=SIGNALS if signals is None else signals,
        grid_search=grid_search,
        seed=seed,
        start=start,
        end=end,
        segments=segments,
        vetoes=vetoes,
        detectors=detectors,
        workers=workers,
        device=device,
        journal=journal,
    )
    if not allow_worse:
        training.refuse_if_worse("allow_worse=True")
    return training


def read_events(path: FileName) -> SearchResult:
    """Return the result that `hybrid-search` or `SearchResult.write` saved."""
    return SearchResult.read(Path(path))


def fetch(
    what: str | tuple[float, float],
    folder: FileName,
    detectors: Sequence[str] = ("H1", "L1"),
    rate: int = 4096,
    duration: int = 4096,
    host: str | None = None,
) -> list[Path]:
    """Download GWOSC's strain for an event or between two GPS times, or else its `"catalog"`."""
    from hybridsearch.strain.fetch import CATALOG, download, download_catalog, strain_urls

    if what == CATALOG:
        return [download_catalog(Path(folder), host)]
    found = strain_urls(what, detectors, rate, duration, host)
    if not (urls := dict.fromkeys(url for own in found.values() for url in own)):
        raise InputError(f"GWOSC has no strain for {what}; try other times or detectors")
    Path(folder).mkdir(parents=True, exist_ok=True)
    return [download(url, Path(folder)) for url in urls]


def simulate(
    dataset: int,
    duration: int,
    seed: int = 0,
    psds: FileName | None = None,
    *,
    start_offset: int = 0,
    segments: "Sequence[Segment] | None" = None,
    noise: Sequence[str | Path] = (),
    injections: "Injections | None" = None,
    population: "Population | BurstPopulation | None" = None,
    glitches: "Glitches | None" = None,
) -> "Dataset":
    """Return one of the challenge's datasets, as `hybrid-simulate` makes them.

    Its strain is generated only when it is read.

    Parameters
    ----------
    dataset, duration
        Its number, from 1 to 4, and its seconds of livetime.
    psds
        The challenge's folder of PSDs, for datasets 2 and 3.
    start_offset
        Seconds of livetime to skip. Runs with one seed are parts of the same data.
    segments
        The GPS times to simulate. The default is like O3a's, or in dataset 4 all of the noise.
    noise
        Strain files, for dataset 4.
    injections
        These replace a draw from the dataset's population.
    population
        One to draw from instead: bursts, or one of `LIGHT_BINARIES`.
    glitches
        Glitches and drift to add to datasets 1 to 3.
    """
    from hybridsearch.simulation.datasets import make_dataset

    return make_dataset(
        dataset,
        duration,
        seed,
        start_offset=start_offset,
        segments=segments,
        psds=Path(psds) if psds else None,
        noise=noise,
        injections=injections,
        population=population,
        glitches=glitches,
    )


def challenge(
    dataset: int,
    duration: int | None = None,
    psds: FileName | None = None,
    *,
    seed: int = 0,
    noise: Sequence[str | Path] = (),
    glitches: "Glitches | None" = None,
    months: float = 30.0,
    bank: FileNames | None = DEFAULT_BANK,
    model: FileNames | None = "auto",
    burst: bool = False,
    workers: int | None = None,
    device: str = "auto",
    client: "Client | None" = None,
    journal: Journal | None = None,
) -> "Evaluation":
    """Simulate, search and score one of the challenge's datasets, as `hybrid-challenge` does.

    The time slides make so many `months` of background. The rest is as for `simulate` and `search`.
    """
    from hybridsearch.evaluation.campaign import campaign_dataset, run_campaign
    from hybridsearch.report.evaluation import Evaluation

    data = campaign_dataset(dataset, duration, seed, Path(psds) if psds else None, noise, glitches)
    stages = trigger_stages(bank, model, burst)
    campaign = run_campaign(data, stages, months, workers, device, client, journal)
    return Evaluation.of_campaign(campaign)


def evaluate(
    injection_file: FileName,
    foreground_events: FileNames,
    foreground_files: FileNames,
    background_events: FileNames = (),
    dataset: int | None = None,
    name: str = "This search",
    run_time: float | None = None,
    *,
    far_from: Literal["background", "slides", "foreground"] = "background",
    max_var: float = 1.0,
) -> "Evaluation":
    """Score any search's events, as `hybrid-evaluate` does with the options of the same names."""
    from hybridsearch.evaluation.submission import read_submission
    from hybridsearch.report.evaluation import Evaluation

    events, files, background = (
        [Path(file) for file in listed(given)]
        for given in (foreground_events, foreground_files, background_events)
    )
    submission = read_submission(Path(injection_file), events, files, background, far_from, max_var)
    return Evaluation.of_submission(submission, files, dataset, name, run_time)


def _open(
    strain: tuple[StrainLike, ...],
    sample_rate: float | None,
    gps_start: float | None,
    channels: Collection[str],
    masks: str,
    start: TimeLike | None,
    end: TimeLike | None,
) -> list[Series]:
    return open_strain(
        *strain,
        sample_rate=sample_rate,
        gps_start=gps_start,
        channels=channels,
        masks=masks,
        start=start,
        end=end,
    )
