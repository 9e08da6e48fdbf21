"""Running independent tasks on several cores, with a progress bar."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits
from tqdm import tqdm

Task = TypeVar("Task")
Result = TypeVar("Result")


def run_tasks(
    function: Callable[[Task], Result], tasks: Sequence[Task], workers: int | None, label: str
) -> Iterator[Result]:
    """Yield `function(task)` in order, from single-threaded processes (None: one per core).

    Progress goes to standard error once the work has lasted two seconds.
    """
    count = max(1, min(workers or cpu_count(), len(tasks)))
    with threadpool_limits(1), parallel_config("loky", inner_max_num_threads=1):
        pool = Parallel(count, return_as="generator", max_nbytes=None)
        results = pool(delayed(function)(task) for task in tasks)
        yield from tqdm(results, label, len(tasks), leave=False, delay=2, mininterval=1)
