"""Running independent tasks on several cores, with a progress bar."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from tqdm import tqdm

from hybridsearch.workers.processes import on_processes

Task = TypeVar("Task")
Result = TypeVar("Result")


def run_tasks(
    function: Callable[[Task], Result], tasks: Sequence[Task], workers: int | None, label: str
) -> Iterator[Result]:
    """Yield `function(task)` in order, from single-threaded processes (None: one per core).

    Progress goes to standard error once the work has lasted two seconds.
    """
    results = on_processes(function, tasks, workers)
    yield from tqdm(results, label, len(tasks), leave=False, delay=2, mininterval=1)
