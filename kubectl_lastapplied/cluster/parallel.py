"""Doing a few things at once, with results in the order they were asked for."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Done = TypeVar("Done")


def in_order(work: Callable[[Task], Done], tasks: Sequence[Task], workers: int) -> Iterator[Done]:
    if workers == 1 or len(tasks) <= 1:
        yield from map(work, tasks)
        return
    executor = ThreadPoolExecutor(workers)
    try:
        yield from executor.map(work, tasks)
    finally:
        # After Ctrl-C, nothing new starts and a hung request is not waited for.
        executor.shutdown(wait=False, cancel_futures=True)
