import functools
import multiprocessing
import os
import signal
import threading
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from hybridsearch.errors import InputError
from hybridsearch.workers import run_tasks
from hybridsearch.workers.processes import _LONG_RUN, AHEAD, TRIES


@pytest.fixture(params=["alone", "threaded"])
def run(request):
    """Run on two workers, which are forked unless there is another thread."""
    stop = threading.Event()
    thread = threading.Thread(target=stop.wait)
    if request.param == "threaded":
        thread.start()
    yield lambda function, tasks: run_tasks(function, tasks, 2, "Testing")
    stop.set()
    if thread.ident:
        thread.join()
    assert not multiprocessing.active_children()


def test_results_come_in_order_from_single_threaded_workers(run):
    def work(n):
        time.sleep(0.01 * (n % 3))
        threads = {pool["num_threads"] for pool in threadpool_info()}
        return np.square(n), os.getpid(), threads

    squares, pids, threads = zip(*run(work, range(20)), strict=True)
    assert squares == tuple(n * n for n in range(20))
    assert len(set(pids) - {os.getpid()}) == 2
    assert set().union(*threads) <= {1}


def test_the_parent_of_a_long_run_does_no_task(run):
    assert os.getpid() not in set(run(lambda _: os.getpid(), range(_LONG_RUN)))


def test_workers_wait_for_a_slow_task(run, tmp_path):
    def work(n):
        (tmp_path / str(n)).touch()
        time.sleep(0.5 * (n == 1))
        return len(list(tmp_path.iterdir()))

    assert list(run(work, range(100)))[1] <= 2 * AHEAD + 1


@pytest.mark.parametrize("deaths", [TRIES - 1, TRIES])
def test_a_dead_workers_task_is_tried_again(run, tmp_path, deaths):
    def work(n):
        if n == 3 and len(list(tmp_path.iterdir())) < deaths:
            (tmp_path / str(os.getpid())).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return n

    if deaths < TRIES:
        assert list(run(work, range(6))) == list(range(6))
    else:
        with pytest.raises(InputError, match=r"died on the same task \(Killed"):
            list(run(work, range(6)))


def test_a_worker_killed_while_answering_causes_no_hang(run, tmp_path):
    def work(n):
        if n == 2 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            time.sleep(0.2)
            threading.Timer(0.1, functools.partial(os.kill, os.getpid(), signal.SIGKILL)).start()
        return bytes(10**7)  # more than a pipe holds

    sizes = []
    for result in run(work, range(3)):
        sizes.append(len(result))
        time.sleep(0.5 * (len(sizes) < 3))
    assert sizes == [10**7] * 3


def test_an_error_stops_the_other_workers(run):
    def work(n):
        if n == 2:
            raise InputError("a.hdf is damaged")
        time.sleep(60 * n)

    start = time.monotonic()
    with pytest.raises(InputError, match="is damaged"):
        list(run(work, range(4)))
    assert time.monotonic() - start < 30
