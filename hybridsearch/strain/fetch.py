"""Finding strain files at GWOSC, and downloading them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from urllib.parse import urlparse

import requests
from gwosc import datasets, locate
from gwosc.api import DEFAULT_URL
from tenacity import RetryError
from tqdm import tqdm

from hybridsearch.errors import InputError
from hybridsearch.strain.hdf import open_strain

_TIMEOUT = 60  # s of silence
_CHUNK = 2**16  # bytes; a broken connection loses at most one


def strain_urls(
    what: str | tuple[float, float],
    detectors: Sequence[str],
    rate: int,
    duration: int,
    host: str | None,
) -> dict[str, list[str]]:
    """Each detector's files, for an event by name or between two GPS times."""
    host = (host or DEFAULT_URL).rstrip("/")
    if isinstance(what, str):
        return event_urls(what, detectors, rate, duration, host)
    return range_urls(math.floor(what[0]), math.ceil(what[1]), detectors, rate, host)


def event_urls(
    name: str, detectors: Sequence[str], rate: int, duration: int, host: str
) -> dict[str, list[str]]:
    """By detector, an event's HDF5 files, or its run's if it has none of that duration."""
    with _asking(host):
        try:
            observing = datasets.event_detectors(name, host=host)
        except requests.HTTPError as error:
            if error.response is None or error.response.status_code != HTTPStatus.NOT_FOUND:
                raise
            raise InputError(
                f"{host} knows no event {name}; give a name such as GW150914 or GW200129_065458"
            ) from None
        return {
            detector: locate.get_event_urls(
                name, detector=detector, sample_rate=rate, duration=duration, host=host
            )
            if detector in observing
            else []
            for detector in detectors
        }


def range_urls(
    start: int, end: int, detectors: Sequence[str], rate: int, host: str
) -> dict[str, list[str]]:
    """By detector, the observing runs' HDF5 files that overlap two GPS times."""
    with _asking(host):
        return {
            detector: [
                url
                for run in datasets.find_datasets(detector, "run", (start, end), host=host)
                for url in locate.get_run_urls(
                    run, detector, start, end, sample_rate=rate, host=host
                )
            ]
            for detector in detectors
        }


def download(url: str, folder: Path) -> Path:
    """Fetch a strain file unless the folder has it, carrying on from any part fetched before."""
    path = folder / PurePosixPath(urlparse(url).path).name
    if path.exists():
        return path
    part = path.with_name(f".{path.name}.part")
    with _asking(url):
        _complete(part, url, path.name)
    try:
        open_strain(part, masks="none")
    except InputError:
        part.unlink()
        raise InputError(f"{url} did not arrive as readable strain; run this again") from None
    return part.replace(path)


def _complete(part: Path, url: str, label: str) -> None:
    held = part.stat().st_size if part.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
        if held and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is left to send
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            held = 0
        total = held + int(response.headers.get("Content-Length", 0))
        bar = tqdm(None, label, total, False, initial=held, unit="B", unit_scale=True, delay=2)
        with bar, part.open("ab" if held else "wb") as file:
            for chunk in response.iter_content(_CHUNK):
                bar.update(file.write(chunk))


@contextmanager
def _asking(address: str) -> Iterator[None]:
    try:
        yield
    except requests.HTTPError as error:
        raise InputError(f"{error}; run this again later, and it will resume") from None
    except (requests.RequestException, RetryError) as error:
        raise InputError(
            f"no whole answer from {address} ({type(error).__name__}); "
            "check the connection and run this again, and it will resume"
        ) from None
