"""Asking about each drifted field, as `git add -p` asks about each hunk."""

import sys

from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.outcome import Drift, Outcome, Result
from kubectl_lastapplied.output.console import Console, printable
from kubectl_lastapplied.output.field_diff import DriftView
from kubectl_lastapplied.output.masking import masked

_ANSWERS = (*"ynadq", "yes", "no", "all", "quit")
_HELP = """\
y  {verb} this field
n  leave it
a  {verb} it and the rest of this object's
d  leave it and the rest of this object's
q  leave it and all that remain
"""


class Questions(DriftView):
    """They go to standard error, so that `-o report` still has standard output to itself."""

    def __init__(self, console: Console, verb: str) -> None:
        if not (sys.stdin and sys.stdin.isatty()):
            raise UsageError("-i needs a terminal; in a script, name the fields with --field")
        super().__init__(console)
        self._verb = verb
        self._has_quit = False

    def ask(self, ref: Ref, changes: list[Change]) -> list[Change]:
        chosen: list[Change] = []
        for index, change in enumerate(changes):
            if self._has_quit:
                break
            outcome = Outcome(ref, Result.DIFFERS, Drift((change,)))
            self.show(outcome if self.console.show_secrets else masked(outcome))
            answer = self._answer(f"({index + 1}/{len(changes)}) {self._verb.title()} this field")
            chosen += {"y": [change], "a": changes[index:]}.get(answer, [])
            self._has_quit = answer == "q"
            if answer in "ad":
                break
        return chosen

    def _print_object(self, outcome: Outcome, summary: str, blocks: list[str]) -> None:
        self._say(f"\n{printable(outcome.ref.described)}\n{blocks[0]}\n")

    def _answer(self, question: str) -> str:
        while True:
            self._say(f"{question} [y,n,a,d,q,?]? ")
            line = sys.stdin.buffer.readline().decode(errors="replace")
            answer = line.strip().lower() if line else "q"
            if answer in _ANSWERS:
                return answer[0]
            self._say(_HELP.format(verb=self._verb))

    def _say(self, text: str) -> None:
        self.console.clear_progress()
        sys.stderr.write(text)
        sys.stderr.flush()
