"""Tasks on this machine's cores.

Each worker has a pipe of its own, which its death or its parent's closes. The standard pools share
one, and hang if a worker is killed while writing to it.
"""

import collections
import contextlib
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits
from tqdm import TMonitor

from hybridsearch.errors import InputError
from hybridsearch.tuning import tune_process

TRIES = 3  # of a task whose workers die
AHEAD = 8  # tasks for each worker that may be started before an earlier one's result is taken
_LONG_RUN = 500  # tasks, beside which a start-up in each worker is small
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def on_processes(
    function: Callable[[Any], Any], tasks: Sequence[Any], workers: int | None
) -> Generator[Any, None, None]:
    """Yield `function(task)` in order.

    Where it is safe, this process does the first task and then forks, so that imports, compiled
    code and whatever `function` caches are paid for once. In a long run it leaves them all to the
    workers, since it needs its memory for the results.
    """
    fork = _can_fork()
    own = int(fork and len(tasks) < _LONG_RUN)
    first, rest = tasks[:own], tasks[own:]
    with threadpool_limits(1):
        yield from map(function, first)
        count = _count(workers, len(rest))
        yield from _pooled(function, rest, count, fork) if count > 1 else map(function, rest)


def _can_fork() -> bool:
    """Return whether a fork is safe: macOS's libraries and threads' locks do not survive one."""
    threads = [thread for thread in threading.enumerate() if not isinstance(thread, TMonitor)]
    return sys.platform == "linux" and len(threads) == 1


def _count(workers: int | None, tasks: int) -> int:
    """Return how many processes to use for so many tasks."""
    if tasks < 2 or multiprocessing.current_process().daemon:  # which may have no children
        return 1
    return min(workers or cores(), tasks)


def cores() -> int:
    """Return the number of cores available, which in a batch job or a container is its share."""
    from joblib import cpu_count

    return cpu_count()


def _pooled(
    function: Callable[[Any], Any], tasks: Sequence[Any], count: int, fork: bool
) -> Iterator[Any]:
    """Yield the results in order from `count` workers, replacing any worker that dies."""
    waiting = collections.deque(range(len(tasks)))  # indices, like the keys of the next two
    results: dict[int, Any] = {}
    deaths = collections.Counter[int]()
    pool: list[_Worker] = []
    next_due = 0
    try:
        pool.extend(_Worker(function, fork) for _ in range(count))
        while next_due < len(tasks):
            for worker in pool:
                if worker.task is None and waiting and waiting[0] < next_due + AHEAD * count:
                    index = waiting.popleft()
                    worker.give(index, tasks[index])

            busy = [worker.pipe for worker in pool if worker.task is not None]
            answered = wait(busy, timeout=0 if next_due in results else None)
            for number, worker in enumerate(pool):
                if worker.task is None or worker.pipe not in answered:
                    continue
                index = worker.task
                try:
                    results[index] = worker.take()
                except _Died as death:
                    deaths[index] += 1
                    if deaths[index] == TRIES:
                        raise InputError(
                            f"{TRIES} workers in turn died on the same task ({death}); "
                            "if memory ran out use fewer --workers, or else check the input files"
                        ) from None
                    waiting.appendleft(index)
                    pool[number] = _Worker(function, fork)

            if not answered:  # so no worker is left idle while the caller handles this result
                yield results.pop(next_due)
                next_due += 1
    finally:
        for worker in pool:
            worker.stop()


class _Died(Exception):
    """A worker ended without an answer."""


class _Worker:
    """A process that is given one task at a time. `task` is the index of the one that it has."""

    def __init__(self, function: Callable[[Any], Any], fork: bool) -> None:
        self.task: int | None = None
        self.pipe, theirs = multiprocessing.Pipe()
        if fork:
            self._process = multiprocessing.get_context("fork").Process(
                target=_serve, args=(function, theirs, self.pipe), daemon=True
            )
        else:  # unlike the standard library's spawn, loky does not run the user's script again
            from joblib.externals.loky.backend import get_context

            self._process = get_context("loky").Process(
                target=_serve,
                args=(function, theirs),
                daemon=True,
                env=dict.fromkeys(_THREADS, "1"),
            )
        with theirs, _ctrl_c_deferred():
            self._process.start()

    def give(self, index: int, task: Any) -> None:
        self.task = index
        with contextlib.suppress(ConnectionError):  # `take` will find it dead
            self.pipe.send_bytes(cloudpickle.dumps(task))

    def take(self) -> Any:
        """Return the result of its task. Raise the task's error, or `_Died`."""
        self.task = None
        try:
            result, error = pickle.loads(self.pipe.recv_bytes())
        except (EOFError, OSError):
            self.stop()
            code = self._process.exitcode or 0
            raise _Died(signal.strsignal(-code) if code < 0 else f"status {code}") from None
        if error:
            raise error
        return result

    def stop(self) -> None:
        if self._process.is_alive():
            os.kill(self._process.pid, signal.SIGKILL)  # type: ignore[arg-type]
        self._process.join()
        self.pipe.close()


@contextlib.contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """Hold Ctrl-C until the block ends. In a fork it would be lost, or would print a traceback."""
    with contextlib.ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            late = undo.enter_context(contextlib.ExitStack())
            usual = signal.signal(signal.SIGINT, lambda n, _: late.callback(signal.raise_signal, n))
            undo.callback(signal.signal, signal.SIGINT, usual)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # a worker inherits it
        undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield


def _serve(function: Callable[[Any], Any], pipe: Connection, *inherited: Connection) -> None:
    """Answer tasks until the parent is gone. Ctrl-C is the parent's to handle."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tune_process()
    for end in inherited:
        end.close()
    with contextlib.suppress(EOFError, OSError):
        while True:
            pipe.send_bytes(_answer(function, pipe.recv_bytes()))


def _answer(function: Callable[[Any], Any], task: bytes) -> bytes:
    """Run a pickled task, and return its result and its error, pickled. One of them is None."""
    try:
        return cloudpickle.dumps((function(pickle.loads(task)), None))
    except Exception as error:
        error.add_note(f"In a worker:\n{traceback.format_exc()}")
        return cloudpickle.dumps((None, error))
