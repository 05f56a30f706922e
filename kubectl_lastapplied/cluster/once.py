"""Remembering answers among threads, so that each is asked of the server once."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from kubectl_lastapplied.core.errors import Failure

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Once(Generic[Key, Value]):
    """A failure is remembered too, or a thousand objects would each wait for it."""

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

    def forget(self) -> None:
        self._answers = {}
