"""How to wait: the timeout, and with --ready-when the user's own test of readiness for a kind."""

import itertools
import json
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from kubectl_lastapplied.core.model import paths
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.paths import Item, Path, PathStep, spell
from kubectl_lastapplied.core.model.ref import SECRET, Ref
from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Json, Object, as_list, dig

# The path ends at the first = outside brackets.
_FORM = regex(r'([\w.-]+):((?:[^=\[]|\[(?:"(?:[^"\\]|\\.)*"|[^\]"])*\])+)=(?!=)(.+)')
_ANY = "*"


class ReadyWhen(NamedTuple):
    kind: str
    path: Path
    value: str

    @classmethod
    def parse(cls, text: str) -> "ReadyWhen":
        match = _FORM.fullmatch(text)
        if not match:
            raise UsageError(
                f"--ready-when {text}: write KIND:PATH=VALUE, like Database:status.phase=Running"
            )
        return cls(match[1], paths.parse(match[2]), match[3])

    def covers(self, ref: Ref) -> bool:
        return self.kind.lower() in (ref.kind.lower(), f"{ref.kind.lower()}.{ref.group}")

    def along(self, obj: Object) -> list[Json]:
        """The value at each step of the path."""
        return list(itertools.accumulate(self.path, _child, initial=obj))[1:]

    def unmet(self, obj: Object) -> str | None:
        """Says what the object has instead, or returns None if the test holds."""
        found = self.along(obj)[-1]
        field = paths.spell(self.path)
        if found in (None, "", [], {}):
            return f"{field} is not set"
        wanted = self.value.lower() if isinstance(found, bool) else self.value
        if wanted in (_ANY, _as_text(found)):
            return None
        if isinstance(found, dict | list) or Ref.of(obj).group_kind == SECRET:
            return f"{field} has another value"
        return f"{field} is {_as_text(found)}, not {self.value}"


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _child(value: Json, step: PathStep) -> Json:
    """Any of an item's fields may pick it, since few schemas give a status's lists keys."""
    if isinstance(step, str):
        return dig(value, step)
    items = as_list(value)
    if isinstance(step, Item):
        items = [i for i in items if all(_as_text(dig(i, key)) == text for key, text in step.keys)]
        step = step.occurrence
    return items[step] if step < len(items) else None


class WaitOptions(NamedTuple):
    timeout: float = 300
    """For readiness. A delete has the timeout of the write options."""
    ready_when: tuple[ReadyWhen, ...] = ()
    shows_logs: bool = False

    def warnings(self, refs: Collection[Ref], schema_of: Callable[[Ref], Schema]) -> Iterator[str]:
        """Names misspelt tests: a kind would pass untested, and a field wait out the timeout."""
        for test in self.ready_when:
            ref = next(filter(test.covers, refs), None)
            if ref is None:
                yield f"--ready-when: the input has no object of kind {test.kind}"
            elif schema_of(ref).lacks(test.path):
                yield f"--ready-when: {ref.kind} has no field {spell(test.path)}"
