"""Tab completion, in the protocol of kubectl: one candidate a line, then a directive."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from typer.core import TyperCommand, TyperOption

from kubectl_lastapplied.cli.flags import CommonFlags, ObjectFlags
from kubectl_lastapplied.cli.go_flags import BARE_VALUES, normalized, options_of
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.cluster.kubeconfig import Connection, Kubeconfig
from kubectl_lastapplied.core.findings import CHECKS
from kubectl_lastapplied.output.console import Console, printable

_FILES, _NO_FILES = 0, 4
_TIMEOUT_SECONDS = 2


class _Silent(Console):
    def _remark(self, label: str, color: str | None, message: str) -> None:
        """Anything printed would land in the middle of the user's command line."""


def complete(
    words: list[str],
    invocation: Invocation,
    command_named: Callable[[str], TyperCommand],
    commands: Mapping[str, Callable[..., int]],
) -> int:
    *before, current = words or [""]
    candidates: Iterable[str] = []
    directive = _NO_FILES
    # A shell can do nothing with an error, such as a cluster that is away.
    with contextlib.suppress(Exception):
        if before:
            line = _Line(command_named(before[0]), before[1:], current)
            current, directive = line.current, _FILES if line.wants_file else _NO_FILES
            candidates = list(line.candidates())
        else:
            summaries = {name: str(each.__doc__).split("\n")[0] for name, each in commands.items()}
            candidates = [f"{name}\t{summary}" for name, summary in summaries.items()]
    matching = [printable(each) for each in candidates if each.startswith(current)]
    invocation.console.print("\n".join([*matching, f":{directive}"]))
    return 0


class _Line:
    """A command line that ends in a word still being typed."""

    def __init__(self, command: TyperCommand, before: list[str], current: str) -> None:
        self._options = options_of(command)
        self._takes_names = any(parameter.name == "names" for parameter in command.params)
        self._awaiting: TyperOption | None = None
        name, equals, value = current.partition("=")
        last = self._options.get(before[-1]) if before else None
        if last and not last.is_flag and before[-1] not in BARE_VALUES:
            self._awaiting, before = last, before[:-1]
        elif equals and name in self._options:
            self._awaiting, current = self._options[name], value
        self.current = current
        self._values: dict[str, Any] = {}
        self._names: list[str] = []
        for word in normalized(before, self._options):
            name, _, value = word.partition("=")
            if option := self._options.get(name):
                earlier = self._values.get(option.name, [])
                self._values[option.name] = [*earlier, value] if option.multiple else value or True
            elif not word.startswith("-"):
                self._names.append(word)

    @property
    def wants_file(self) -> bool:
        return self._awaiting is not None and self._awaiting.metavar in ("FILE", "DIR", "COMMAND")

    def candidates(self) -> Iterable[str]:
        if self._awaiting:
            return self._values_for(self._awaiting)
        if self.current.startswith("-"):
            return [f"{name}\t{option.help}" for name, option in self._options.items()]
        if not self._takes_names:
            return []
        from kubectl_lastapplied.commands import suggest

        kind, slash, _ = self.current.partition("/")
        if slash:
            return [f"{kind}/{name}" for name in suggest.names(self._connection(), _Silent(), kind)]
        if self._names and "/" not in self._names[0]:
            found = suggest.names(self._connection(), _Silent(), self._names[0])
            return [name for name in found if name not in self._names[1:]]
        return self._after_comma(suggest.types(self._connection(), _Silent()))

    def _values_for(self, option: TyperOption) -> Iterable[str]:
        if choices := option.type_descriptor.choices:
            return map(str, choices)
        if option.name in ("check", "skip"):
            return self._after_comma(CHECKS)
        if option.name in ("context", "cluster", "user"):
            return Kubeconfig(self._values.get("kubeconfig")).entries[option.name]
        if option.name not in ("namespace", "fields"):
            return []
        from kubectl_lastapplied.commands import suggest

        if option.name == "namespace":
            return suggest.names(self._connection(), _Silent(), "namespaces")
        query = ObjectFlags(**self._given(ObjectFlags)).query(self._names)
        return suggest.fields(self._connection(), _Silent(), query)

    def _after_comma(self, words: Iterable[str]) -> list[str]:
        typed = self.current[: self.current.rfind(",") + 1]
        return [typed + word for word in words]

    def _given(self, group: Any) -> dict[str, Any]:
        names = {field.name for field in dataclasses.fields(group)} - {"verbosity", "concurrency"}
        return {name: value for name, value in self._values.items() if name in names}

    def _connection(self) -> Connection:
        connection = CommonFlags(**self._given(CommonFlags)).start(_Silent())
        return dataclasses.replace(connection, timeout=_TIMEOUT_SECONDS, interactive=False)
