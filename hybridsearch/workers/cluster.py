"""Tasks on a Dask cluster."""

import collections
import contextlib
import functools
import itertools
import logging
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING, Any

from threadpoolctl import ThreadpoolController

from hybridsearch.errors import InputError
from hybridsearch.tuning import tune_process
from hybridsearch.workers.digests import code_digest

if TYPE_CHECKING:
    from distributed import Client, Future

_MOST_QUEUED = 1024  # tasks that the scheduler holds at once; it bounds the results that wait
PATIENCE = 3600.0  # s without any worker; a batch queue may take long to start one
_GLANCE = 5.0  # s between looks at the number of workers
_ONE_AT_A_TIME = threading.Lock()  # a process's tasks share their filters' scratch space


@contextlib.contextmanager
def connect(address: str) -> Iterator["Client"]:
    """Yield a client of the Dask scheduler at an address."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask; run 'pip install distributed', here and for the workers"
        ) from None
    for name in ("distributed", "distributed.client"):  # failures are reported in one line instead
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"no Dask scheduler answers at {address}; "
            "give the address that 'dask scheduler' prints, such as tcp://HOST:8786"
        ) from None
    with client:
        yield client


def on_cluster(
    function: Callable[[Any], Any], tasks: Sequence[Any], client: "Client"
) -> Generator[Any, None, None]:
    """Yield `function(task)` in order. The scheduler gives a dead worker's tasks to others."""
    from distributed import KilledWorker

    # Bound into a callable, a task is opaque to Dask, which would otherwise take dataclasses apart.
    calls = (functools.partial(_call, code_digest(), function, task) for task in tasks)
    futures: collections.deque[Future] = collections.deque()
    try:
        while True:
            with _scheduler_needed(client):
                if more := list(itertools.islice(calls, _MOST_QUEUED - len(futures))):
                    futures += client.map(_answer, more, pure=False)
                if not futures:
                    return
                _wait(futures[0], client)
                ready = list(itertools.takewhile(lambda f: f.status == "finished", futures))
                answers = client.gather(ready or [futures[0]])
            for result, error in answers:
                futures.popleft()
                if error:
                    raise error
                yield result
    except KilledWorker:
        raise InputError(
            "several workers in turn died on the same task; "
            "give each more memory, or else check the input files"
        ) from None
    finally:
        for future in futures:
            future.release()


@contextlib.contextmanager
def _scheduler_needed(client: "Client") -> Iterator[None]:
    """Turn the errors of a lost scheduler into one that the user can act on."""
    try:
        yield
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | OSError):
            raise
        raise InputError(
            "the Dask scheduler has gone, or has cancelled the work; start it and run again"
        ) from None


def _wait(future: "Future", client: "Client") -> None:
    """Wait for a task to end, but give up on a scheduler that has long had no worker."""
    last_seen, told = time.monotonic(), False
    while not future.done():
        with contextlib.suppress(TimeoutError):
            future.exception(_GLANCE)  # it waits, and fetches no result
        if future.done() or client.nthreads():
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen > PATIENCE:
            raise InputError(
                f"the scheduler has had no worker for {PATIENCE:,.0f} s; start some and run again"
            )
        elif not told:
            print("Waiting for the scheduler to have a worker", file=sys.stderr)
            told = True


def _answer(call: Callable[[], Any]) -> tuple[Any, Exception | None]:
    """Run a task. Errors that the user can mend are returned, to tell them from Dask's own."""
    try:
        return call(), None
    except (InputError, OSError) as error:
        return None, InputError(f"on a worker: {error}")


def _call(code: bytes, function: Callable[[Any], Any], task: Any) -> Any:
    """Run a task on one thread, if this worker's `code_digest` is the sender's `code`."""
    if code != code_digest():
        raise InputError("hybridsearch differs from the one here; install the same everywhere")
    tune_process()  # which also undoes Dask's setting that hands freed memory back at once
    with _ONE_AT_A_TIME, _thread_pools().limit(limits=1):
        return function(task)


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
