"""Several requests at once, each question asked once, and asking again until it is time."""

import contextlib
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Generic, TypeVar

from kubectl_lastapplied.core.model.errors import Failure

Key = TypeVar("Key", bound=Hashable)
Task = TypeVar("Task")
Value = TypeVar("Value")


class Once(Generic[Key, Value]):
    """Remembers answers among threads. Failures too, or a thousand objects would each wait."""

    def __init__(self, fetch: Callable[[Key], Value]) -> None:
        self._fetch = fetch
        self._answers: dict[Key, Value | Failure] = {}
        self._locks: dict[Key, threading.Lock] = defaultdict(threading.Lock)

    def __call__(self, key: Key) -> Value:
        with self._locks[key]:
            if key not in self._answers:
                try:
                    self._answers[key] = self._fetch(key)
                except Failure as failure:
                    self._answers[key] = failure
            answer = self._answers[key]
        if isinstance(answer, Failure):
            raise answer.with_traceback(None)
        return answer

    def answers(self) -> list[Value]:
        return [each for each in self._answers.values() if not isinstance(each, Failure)]

    def forget_failures(self) -> None:
        self._answers = {k: v for k, v in self._answers.items() if not isinstance(v, Failure)}

    def forget(self) -> None:
        self._answers = {}


def ask_ahead(*questions: Callable[[], object]) -> None:
    """Has questions that `Once` remembers answered in the background, for whoever asks later."""

    def ask(question: Callable[[], object]) -> None:
        with contextlib.suppress(Exception):  # The one who needs the answer gets the error.
            question()

    for question in questions:
        threading.Thread(target=ask, args=(question,), daemon=True).start()


def in_order(work: Callable[[Task], Value], tasks: Sequence[Task], workers: int) -> Iterator[Value]:
    """Does the tasks a few at a time, and yields the results in the order of the tasks."""
    return completed((partial(work, task) for task in tasks), min(workers, len(tasks)))


def completed(
    steps: Iterable[Value | partial[Value]], workers: int
) -> Generator[Value, None, None]:
    """Yields each step's value in order. A step that is still to be called gets a thread.

    Work that makes no request is better done at once: threads would only fight over it.
    """
    if workers <= 1:
        yield from (step() if isinstance(step, partial) else step for step in steps)
        return
    executor = ThreadPoolExecutor(workers)
    try:
        started = deque(executor.submit(s) if isinstance(s, partial) else s for s in steps)
        while started:
            step = started.popleft()
            yield step.result() if isinstance(step, Future) else step
    finally:
        # After Ctrl-C, nothing new starts and a hung request is not waited for.
        executor.shutdown(wait=False, cancel_futures=True)


def poll_until(ask: Callable[[], Value], seconds: float, interval: float = 0.1) -> Value:
    """Asks until the answer is truthy or the time is up, and returns the last answer."""
    deadline = time.monotonic() + seconds
    while not (answer := ask()) and time.monotonic() < deadline:
        time.sleep(interval)
    return answer
