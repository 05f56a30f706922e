"""Tab completion, in the protocol of kubectl: one candidate a line, then a directive."""

import dataclasses
from collections.abc import Iterable

from kubectl_lastapplied.cli.flag_groups import Flag, gathered
from kubectl_lastapplied.cli.flags import CommonFlags, ObjectFlags
from kubectl_lastapplied.cli.help import ROOT_FLAGS
from kubectl_lastapplied.cli.kubectl_syntax import Words
from kubectl_lastapplied.cli.verbs.table import VERBS, Verb
from kubectl_lastapplied.cluster.http.kubeconfig import Connection, Kubeconfig
from kubectl_lastapplied.output.console import Console, printable

# What the shell is to do besides offering the candidates.
_FILES, _NO_SPACE, _NO_FILES, _DIRECTORIES = 0, 2, 4, 16
_DIRECTIVES = {"FILE": _FILES, "COMMAND": _FILES, "DIR": _DIRECTORIES}
_TIMEOUT_SECONDS = 5


class _Silent(Console):
    def _remark(self, label: str, color: str | None, message: str) -> None:
        """Prints nothing, since it would land in the middle of the user's command line."""

    def advance(self) -> None:
        """Draws no progress bar, for the same reason."""


def complete(words: list[str]) -> str:
    """The answer for a command line whose last word is being typed."""
    *before, current = words or [""]
    candidates: list[str] = []
    directive = _NO_FILES
    if not before and current.startswith("-"):
        candidates = [f"{name}\t{text}" for name, text in ROOT_FLAGS.items()]
    elif before in ([], ["help"]):
        candidates = [f"{name}\t{verb.summary}" for name, verb in VERBS.items()]
    elif before[0] in VERBS:
        line = _Line(VERBS[before[0]], before[1:], current)
        current, directive = line.current, line.directive
        try:
            candidates = list(line.candidates())
        except Exception:  # A shell can do nothing with an error, such as a cluster that is away.
            candidates = []
    matching = [printable(each) for each in candidates if each.startswith(current)]
    return "\n".join([*matching, f":{directive}"])


class _Line:
    """A command line that ends in a word still being typed."""

    def __init__(self, verb: Verb, before: list[str], current: str) -> None:
        self._takes_a_file = verb.takes_a_file
        self._takes_names = verb.takes_names and any("TYPE" in each for each in verb.usages)
        self._words = Words(verb.flags, before)
        self._awaiting = self._words.awaiting
        name, equals, value = current.partition("=")
        if not self._awaiting and equals and name in self._words.options:
            # The shell puts `--flag=` back in front of each candidate.
            self._awaiting, current = self._words.options[name], value
        self.current = current

    @property
    def directive(self) -> int:
        if self._awaiting:
            return _DIRECTIVES.get(str(self._awaiting.metavar), _NO_FILES)
        if self._takes_a_file and not self.current.startswith("-"):
            return _FILES
        return _NO_FILES | _NO_SPACE if self._needs_type_and_slash else _NO_FILES

    @property
    def _needs_type_and_slash(self) -> bool:
        names, current = self._words.names, self.current
        return bool(names) and "/" in names[0] and "/" not in current and current[:1] != "-"

    def candidates(self) -> Iterable[str]:
        if self._awaiting:
            return self._values_for(self._awaiting)
        if self.current.startswith("-"):
            return [f"{name}\t{option.help}" for name, option in self._words.options.items()]
        if not self._takes_names:
            return []
        return [each for each in self._targets() if each not in self._words.names]

    def _targets(self) -> list[str]:
        from kubectl_lastapplied.commands import complete

        connection = self._connection()
        kind, slash, _ = self.current.partition("/")
        if slash:
            return [f"{kind}/{name}" for name in complete.names(connection, _Silent(), kind)]
        if self._needs_type_and_slash:
            return [f"{kind}/" for kind in complete.types(connection, _Silent())]
        if self._words.names:
            return complete.names(connection, _Silent(), self._words.names[0])
        return self._after_comma(complete.types(connection, _Silent()))

    def _values_for(self, option: Flag) -> Iterable[str]:
        if option.is_switch:
            return ["true", "false"]
        if choices := option.choices:
            return choices
        if option.name in ("check", "skip"):
            from kubectl_lastapplied.core.audit.findings import CHECKS

            return self._after_comma(CHECKS)
        if option.name in ("context", "cluster", "user"):
            return Kubeconfig(self._words.last("--kubeconfig")).entries[option.name]
        if option.name not in ("namespace", "applyset", "fields", "ignore"):
            return []
        from kubectl_lastapplied.commands import complete

        if option.name == "namespace":
            return complete.names(self._connection(), _Silent(), "namespaces")
        if option.name == "applyset":
            return complete.sets(self._connection(), _Silent())
        query = gathered(ObjectFlags, self._words.converted()).query(self._words.names)
        if option.name == "fields" and "--interactive" in self._words.options:
            from kubectl_lastapplied.commands.drift.choice import drifted_paths

            return drifted_paths(self._connection(), _Silent(), query)
        return complete.fields(self._connection(), _Silent(), query)

    def _after_comma(self, words: Iterable[str]) -> list[str]:
        typed = self.current[: self.current.rfind(",") + 1]
        return [typed + word for word in words]

    def _connection(self) -> Connection:
        connection = gathered(CommonFlags, self._words.converted()).start(_Silent())
        timeout = connection.timeout or _TIMEOUT_SECONDS
        return dataclasses.replace(connection, timeout=timeout, interactive=False)
