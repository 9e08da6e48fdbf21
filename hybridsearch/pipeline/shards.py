"""A search cut into shards for separate jobs: their files, and their merging.

`docs/formats.md` gives the layout of the files.
"""

import collections
import functools
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np
from tqdm import tqdm

from hybridsearch.bank.bank import bank_path
from hybridsearch.coincidence.slides import Slides
from hybridsearch.errors import InputError
from hybridsearch.files import (
    FileName,
    FileNames,
    check_format_version,
    listed,
    new_hdf,
    open_unlocked,
    read_arrays,
    read_hdf,
)
from hybridsearch.followup.diagnostics import Diagnostics
from hybridsearch.followup.noise import Noise
from hybridsearch.followup.snapshots import Snapshots
from hybridsearch.pipeline.assemble import assemble
from hybridsearch.pipeline.chunks import Chunk
from hybridsearch.pipeline.coverage import Coverage
from hybridsearch.pipeline.engine import STATISTIC_VERSION, Engine
from hybridsearch.pipeline.results import BackgroundEvents, MergedResults, Stretches
from hybridsearch.ranking.model import model_path
from hybridsearch.significance.earlier import EarlierSearch
from hybridsearch.significance.events import SearchResult
from hybridsearch.stages.events import Events, Findings
from hybridsearch.strain.hdf import refuse_strain
from hybridsearch.workers.digests import code_digest, digest, file_contents, file_sample

_FORMAT_VERSION = 1
_SEGMENTS = ("lacking", "out_of_lock", "removed", "inpainted")
_SETS = ("whitened", "devices", "no_gpu")
_MOST_NAMED = 10  # shards in an error
_REMEDY = "give the outputs of hybrid-search --shard"

Part = TypeVar("Part")


@dataclass(frozen=True, eq=False)
class ShardHeader:
    """Which share of which search a shard is."""

    number: int  # from 1
    count: int
    identity: dict[str, str]  # digests of what all the shards must share, by its name
    settings: dict[str, Any]  # for the events file


@dataclass(frozen=True, eq=False)
class Shard(ShardHeader):
    """The results of a run of consecutive chunks, and all else that merging needs."""

    coverage: Coverage  # of the whole search
    results: MergedResults

    def write(self, path: FileName) -> None:
        """Save the shard as HDF5, for `hybrid-merge`."""
        refuse_strain(Path(path))
        # HDF5 1.10's format has checksums on its own tables, and takes less room for small arrays.
        with new_hdf(Path(path), libver="v110") as file:
            file.attrs.update(
                format_version=_FORMAT_VERSION,
                shard=self.number,
                shards=self.count,
                identity=_json(self.identity),
                settings=_json(self.settings),
            )
            _write_coverage(file, self.coverage)
            _write_results(file, self.results)


def is_shard(path: Path) -> bool:
    """Return whether a file is a shard that can be opened."""
    try:
        with open_unlocked(path) as file:
            return "shard" in file.attrs
    except OSError:
        return False


def share(chunks: Sequence[Chunk], number: int, count: int) -> Sequence[Chunk]:
    """Return one shard's chunks. They are consecutive, so that each job reads few files."""
    return chunks[len(chunks) * (number - 1) // count : len(chunks) * number // count]


def identify(
    engine: Engine, chunks: Sequence[Chunk], slides: Slides, coverage: Coverage
) -> dict[str, str]:
    """Return a search's `Shard.identity`, which is the same for any machine's copy of the files."""
    return engine.ranking | {
        "version of hybridsearch": code_digest().hex(),
        "strain or selection": digest((chunks, coverage), functools.cache(file_sample)).hex(),
        "slides": digest(slides).hex(),
    }


def merge(
    paths: Sequence[FileName],
    bank: FileNames | None = None,
    model: FileNames | None = None,
    background: SearchResult | FileName | None = None,
) -> SearchResult:
    """Return the result of a whole search from the files of all its shards, as `hybrid-merge` does.

    Parameters
    ----------
    paths
        The shards, in any order.
    bank, model
        Merging needs neither. If they are given, shards of a search with others are refused.
    background
        As for `search`.
    """
    if not paths:
        raise InputError(f"there are no shards; {_REMEDY}")
    shards = [_read(path, _read_header) for path in paths]
    _refuse_other_searches(paths, shards)
    _refuse_missing_or_repeated(paths, shards)
    in_order = np.argsort([shard.number for shard in shards])
    first = shards[in_order[0]]
    _refuse_other_ranking(first, bank, model)

    coverage = _read(paths[in_order[0]], _read_coverage)
    progress = tqdm(in_order, "Reading", leave=False, delay=2)
    parts = (_read(paths[index], _read_results) for index in progress)
    merged = MergedResults.join(parts, coverage).for_assembly()
    result = assemble(merged, coverage, first.settings)
    if background is None:
        return result
    earlier = EarlierSearch.of(background)
    earlier.check(first.settings["ranking"], result.networks, result.livetime)
    return earlier.apply_to(result)


def _refuse_other_searches(paths: Sequence[FileName], shards: Sequence[ShardHeader]) -> None:
    """Refuse a shard whose identity is not that of most of them."""
    identities = [shard.identity | {"number of shards": str(shard.count)} for shard in shards]
    votes = collections.Counter(tuple(identity.items()) for identity in identities)
    usual = dict(votes.most_common(1)[0][0])
    for path, identity in zip(paths, identities, strict=True):
        for part in usual | identity:
            if identity.get(part) != usual.get(part):
                raise InputError(
                    f"{path} differs from {paths[identities.index(usual)]} in its {part}; "
                    "search every shard with the same inputs and options"
                )


def _refuse_missing_or_repeated(paths: Sequence[FileName], shards: Sequence[ShardHeader]) -> None:
    count, by_number = shards[0].count, dict[int, FileName]()
    for path, shard in zip(paths, shards, strict=True):
        if shard.number in by_number:
            raise InputError(
                f"{by_number[shard.number]} and {path} are both shard {shard.number}/{count}; "
                "give each once"
            )
        by_number[shard.number] = path
    if missing := [f"{n}/{count}" for n in range(1, count + 1) if n not in by_number]:
        more = f" and {len(missing) - _MOST_NAMED:,} more" if len(missing) > _MOST_NAMED else ""
        raise InputError(
            f"no file holds shard {', '.join(missing[:_MOST_NAMED])}{more}; "
            "search what is missing, and give all the shards"
        )


def _refuse_other_ranking(
    shard: ShardHeader, bank: FileNames | None, model: FileNames | None
) -> None:
    """Refuse the shards of another release's statistic, or of another `bank` or `model`."""
    if shard.identity["statistic"] != STATISTIC_VERSION:
        raise InputError(
            f"the shards come from hybridsearch {shard.identity['statistic']}; merge them with it"
        )
    banks = [os.fspath(name) for name in listed(bank or [])]
    if "none" in banks and shard.settings["banks"]:
        raise InputError("the shards were searched with a bank; leave out --bank")
    files = [("bank", bank_path(name)) for name in banks if name != "none"]
    for name in [os.fspath(name) for name in listed(model or [])]:
        if name == "none" and any(
            [*shard.settings["models"], *shard.settings.get("burst_models", ())]
        ):
            raise InputError("the shards were searched with a model; leave out --model")
        if name not in ("auto", "none"):
            files.append(("model", model_path(name)))
    for part, file in files:
        if not file.is_file() or file_contents(file) not in shard.settings["sha256"]:
            raise InputError(f"the shards were not searched with {file}; leave out --{part}")


def _json(value: Any) -> np.bytes_:
    """Return JSON as a string of fixed length, the only kind that HDF5's checksums cover."""
    return np.bytes_(json.dumps(value))


def _read(name: FileName, read_part: Callable[[h5py.File], Part]) -> Part:
    """Return one part of a shard, and refuse any other file."""
    path = Path(name)
    if not path.exists():
        raise InputError(f"{path} does not exist; {_REMEDY}")
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not a shard; {_REMEDY}")
    with read_hdf(path) as file:
        if "shard" not in file.attrs:
            raise InputError(f"{path} is not a shard; {_REMEDY}")
        check_format_version(path, file.attrs["format_version"], _FORMAT_VERSION)
        return read_part(file)


def _read_header(file: h5py.File) -> ShardHeader:
    return ShardHeader(
        number=int(file.attrs["shard"]),
        count=int(file.attrs["shards"]),
        identity=json.loads(file.attrs["identity"]),
        settings=json.loads(file.attrs["settings"]),
    )


def _write_columns(file: h5py.File, path: str, columns: Mapping[str, np.ndarray]) -> None:
    """Write a group of arrays, each with a checksum."""
    group = file.create_group(path)
    for name, column in columns.items():
        if column.size:
            group.create_dataset(name, data=column, chunks=column.shape, fletcher32=True)
        else:
            group[name] = column


def _write_coverage(file: h5py.File, coverage: Coverage) -> None:
    _write_columns(file, "coverage", {"given": coverage.given, "chosen": coverage.chosen})
    file["coverage"].attrs.update(found=_json(coverage.found), repeated=coverage.repeated)
    for detector, reasons in coverage.excluded.items():
        # Only the reasons that exclude some time, since a search may have thousands of shards.
        used = {reason: segments for reason, segments in reasons.items() if len(segments)}
        _write_columns(file, f"coverage/excluded/{detector}", used)


def _read_coverage(file: h5py.File) -> Coverage:
    group = file["coverage"]
    return Coverage(
        found=json.loads(group.attrs["found"]),
        given=group["given"][:],
        chosen=group["chosen"][:],
        excluded={name: read_arrays(group["excluded"][name]) for name in group["excluded"]},
        repeated=float(group.attrs["repeated"]),
    )


def _write_results(file: h5py.File, results: MergedResults) -> None:
    file.attrs["chunks"] = results.chunks
    file.attrs.update({name: _json(sorted(getattr(results, name))) for name in _SETS})
    for name in _SEGMENTS:
        _write_columns(file, f"segments/{name}", getattr(results, name))
    _write_columns(file, "stretches", vars(results.stretches))
    _write_columns(file, "noise", vars(results.noise))
    _write_columns(file, "background", vars(results.background))
    _write_columns(file, "zero_lag", vars(results.zero_lag.events))
    _write_columns(file, "parameters", results.zero_lag.parameters)
    for name, columns in results.diagnostics.tables().items():
        _write_columns(file, name, columns)

    kept = {row: own for row, own in enumerate(results.zero_lag.snapshots) if own is not None}
    snapshots = Snapshots.concatenate(list(kept.values()) or [Snapshots.none()])
    event = np.array([row for row, own in kept.items() for _ in range(len(own))], int)
    _write_columns(file, "snapshots", vars(snapshots) | {"event": event})


def _read_results(file: h5py.File) -> MergedResults:
    events, columns = Events(**read_arrays(file["zero_lag"])), read_arrays(file["snapshots"])
    event = columns.pop("event")
    kept = {row: Snapshots(**columns)[event == row] for row in np.unique(event).tolist()}
    snapshots = [kept.get(row) for row in range(len(events))]
    by_name: dict[str, Any] = {name: set(json.loads(file.attrs[name])) for name in _SETS}
    by_name |= {name: read_arrays(file[f"segments/{name}"]) for name in _SEGMENTS}
    return MergedResults(
        chunks=int(file.attrs["chunks"]),
        stretches=Stretches(**read_arrays(file["stretches"])),
        noise=Noise(**read_arrays(file["noise"])),
        background=BackgroundEvents(**read_arrays(file["background"])),
        zero_lag=Findings(events, read_arrays(file["parameters"]), snapshots),
        diagnostics=Diagnostics.read(file),
        **by_name,
    )
