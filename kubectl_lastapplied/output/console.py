"""The two streams, with colour and progress where they are a terminal."""

import contextlib
import os
import re
import shutil
import sys
import threading
import time
import traceback
from collections.abc import Mapping, Sequence
from typing import TextIO

import typer

from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.outcome import Detail
from kubectl_lastapplied.core.readiness.status import State, Status
from kubectl_lastapplied.core.text.dump import UNSAFE_BEYOND_ASCII
from kubectl_lastapplied.output import waiting
from kubectl_lastapplied.output.waiting import subjects

_UNPRINTABLE = regex(f"[\x00-\x08\x0a-\x1f{UNSAFE_BEYOND_ASCII}\ud800-\udfff]")
_LONGEST_MESSAGE = 2000
_TRACE_LEVEL = 6
_TRACEBACK = "LASTAPPLIED_TRACEBACK"
_PROGRESS_AFTER_SECONDS = 0.3
_BAR_WIDTH = 30
LINE_COLORS = {"+": "green", "-": "red", "@": "cyan"}
_COLORS = {"note": "cyan", "Warning": "yellow"}


def printable(text: str) -> str:
    """For text that others wrote: it stays one line, and cannot steer the terminal."""
    if text.isascii() and text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(message: str) -> str:
    line = printable(re.sub(r"\s*\n\s*", " ", message.strip()))
    half = _LONGEST_MESSAGE // 2
    return line if len(line) <= _LONGEST_MESSAGE else f"{line[:half]} … {line[-half:]}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


class Console:
    """The listener of a run."""

    def __init__(self) -> None:
        self.color = "auto"
        self.verbosity = 0
        self.warnings_are_errors = False
        self.show_secrets = False
        self.noted: set[str] | None = None
        """The notes so far, if each is to be printed only once."""
        self.detail = Detail.RESULT
        self._remarks: dict[tuple[str, str], list[Ref]] = {}
        self.warnings: list[str] = []
        self.lost_output = False
        self.has_warned = False
        self._lock = threading.RLock()
        self._steps = self._done = 0
        self._bar = ""
        self._awaited: Mapping[Ref, Status] = {}
        self._wait_began = 0.0
        self._next_drawing = time.monotonic() + _PROGRESS_AFTER_SECONDS
        self._has_progress = _is_terminal(sys.stderr)
        self.is_terminal = _is_terminal(sys.stdout)
        allows_color = not os.environ.get("NO_COLOR")
        self._suits_color = (allows_color and self.is_terminal, allows_color and self._has_progress)
        """For stdout and stderr."""

    def paint(
        self, text: str, color: str | None, *, bold: bool = False, error: bool = False
    ) -> str:
        wanted = self.color == "always" or (self.color == "auto" and self._suits_color[error])
        if wanted and (color or bold):
            return typer.style(text, fg=color, bold=bold or None)
        return text

    def print(self, text: str) -> None:
        self.write(text + "\n")

    def write(self, text: str) -> None:
        """A closed pipe must not leave an apply half done, so it is only remembered."""
        with self._lock:
            if self._bar and self.is_terminal:
                self.clear_progress()
            try:
                sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
                sys.stdout.buffer.flush()
            except (OSError, AttributeError) as error:
                if not self.lost_output and not isinstance(error, BrokenPipeError):
                    self.error(
                        f"cannot write the output: {getattr(error, 'strerror', 'it is closed')}"
                    )
                self.lost_output = True

    def error(self, message: str) -> None:
        self._remark("error", "red", message)

    def failure(self, failure: Failure, about: str = "") -> None:
        if not about:
            self.show_remarks()
        if failure.code == Code.INTERNAL and failure.__cause__ and os.environ.get(_TRACEBACK):
            _to_stderr("".join(traceback.format_exception(failure.__cause__)))
        self.error(f"{about}: {failure.message}" if about else failure.message)

    def warn(self, message: str) -> None:
        """About the run as a whole. Said once, however many requests bring it up."""
        with self._lock:
            if message not in self.warnings:
                self.warnings.append(message)
                self.show_warning(message)

    def show_warning(self, message: str) -> None:
        self.has_warned = True
        self._remark("Warning", "yellow", message)

    def aside(self, message: str) -> None:
        """A line that only a person at a terminal gets."""
        if self._has_progress:
            self.clear_progress()
            _to_stderr(f"{one_line(message)}\n")

    def remark_on(
        self, ref: Ref, notes: Sequence[str], warnings: Sequence[str], error: Failure | None
    ) -> None:
        """Shows an object's error. Its other remarks wait, since many objects may share one."""
        self.has_warned |= bool(warnings)
        for label, messages in (("note", notes), ("Warning", warnings)):
            for message in messages:
                self._remarks.setdefault((label, message), []).append(ref)
        if error:
            self.failure(error, ref.described)

    def show_remarks(self) -> None:
        with self._lock:
            remarks, self._remarks = self._remarks, {}
            for (label, message), refs in remarks.items():
                for subject in subjects(refs):
                    self._remark(label, _COLORS[label], f"{subject}: {message}")

    def note(self, message: str) -> None:
        self.show_remarks()
        if message not in (self.noted or ()):
            self._remark("note", "cyan", message)
        if self.noted is not None:
            self.noted.add(message)

    def log(self, source: str, line: str) -> None:
        self.clear_progress()
        _to_stderr(printable(f"[{source}] {line}") + "\n")

    def show_diff(self, lines: Sequence[str]) -> None:
        self.clear_progress()
        for line in lines:
            _to_stderr(self.paint(printable(line), LINE_COLORS.get(line[0]), error=True) + "\n")

    def check_warnings(self) -> None:
        if self.warnings_are_errors and self.has_warned:
            raise Failure(Code.WARNINGS, "there was a warning, and --warnings-as-errors was given")

    def trace(self, message: str) -> None:
        if self.verbosity >= _TRACE_LEVEL:
            self._remark("request", None, message)

    def expect(self, steps: int) -> None:
        with self._lock:
            self._steps += steps

    def advance(self) -> None:
        if not self._has_progress:
            return
        with self._lock:
            self._done += 1
            is_due = time.monotonic() >= self._next_drawing
            if self._steps > 1 and is_due and not self._awaited:
                self._next_drawing = time.monotonic() + 0.05
                filled = _BAR_WIDTH * self._done // self._steps
                self._bar = (
                    f"{'█' * filled}{'░' * (_BAR_WIDTH - filled)} {self._done}/{self._steps}"
                )
                _to_stderr(f"\r{self._bar}")

    def awaiting(self, statuses: Mapping[Ref, Status]) -> None:
        with self._lock:
            before, self._awaited = self._awaited, statuses
            if any(each.state is State.WAITING for each in statuses.values()):
                self.show_remarks()
            if not self._has_progress:
                for label, message in waiting.changes(before, statuses):
                    self._remark(label, None, message)
                return
            self._wait_began = self._wait_began if before else time.monotonic()
            height = min(shutil.get_terminal_size().lines - 1, waiting.MOST_LINES)
            lines = waiting.live_view(statuses, time.monotonic() - self._wait_began, height)
            view = "\n".join(map(printable, lines))
            if view != self._bar:
                self.clear_progress()
                self._bar = view
                # With wrapping off, each line takes one row, and can be erased.
                _to_stderr(view and f"\x1b[?7l{view}\x1b[?7h")

    def clear_progress(self) -> None:
        with self._lock:
            if self._bar:
                _to_stderr("\r\x1b[K" + "\x1b[A\x1b[K" * self._bar.count("\n"))
            self._bar = ""

    def _remark(self, label: str, color: str | None, message: str) -> None:
        with self._lock:
            self.clear_progress()
            _to_stderr(f"{self.paint(f'{label}:', color, error=True)} {one_line(message)}\n")


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def _to_stderr(text: str) -> None:
    with contextlib.suppress(OSError, AttributeError):
        sys.stderr.write(text)
        sys.stderr.flush()
