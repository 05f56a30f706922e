"""The ways to show a command's outcomes."""

from collections import Counter
from collections.abc import Sequence

from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Key
from kubectl_lastapplied.core.model.values import Json
from kubectl_lastapplied.core.outcome import (
    Amendment,
    Detail,
    Kept,
    Outcome,
    Printout,
    Result,
    SetSummary,
    StageSummary,
    Write,
)
from kubectl_lastapplied.core.text.dump import in_key_order, to_json, to_yaml
from kubectl_lastapplied.output.console import Console, printable
from kubectl_lastapplied.output.report import identity, item_of, report, summary_of

_SUFFIXES = {"client": " (dry run)", "server": " (server dry run)", "rollback": " (rollback)"}


class Format:
    detail = Detail.RESULT
    """How much of a write it shows."""
    shows_remarks = False
    """It has each object's notes, warnings and error, which a terminal need not get twice."""

    digest: str | None = None
    stages: Sequence[StageSummary] = ()
    applyset: SetSummary | None = None

    def __init__(self, console: Console) -> None:
        self.console = console

    def describe(self, applyset: SetSummary) -> None:
        """Called before the outcomes of `status --applyset`."""
        self.applyset = applyset

    def show(self, outcome: Outcome) -> None:
        """Called for each outcome as it comes, failures too."""

    def amend(self, amendment: Amendment) -> None:
        """Called for each object that was waited for or cleaned up."""

    def begin_rollback(self) -> "Format":
        """Returns what shows the rollback's outcomes."""
        return Format(self.console)

    def finish(self, error: Failure | None) -> None:
        """Called once, also after an error that ended the run."""


def _printout(outcome: Outcome) -> Printout | None:
    """The object that `-o yaml` or `-o json` prints."""
    match outcome.payload:
        case Printout() as printout:
            return printout
        case Write(obj=dict() as obj):
            return Printout(obj)
    return None


class Lines(Format):
    def __init__(
        self, console: Console, mode: str | None, *, names_only: bool, totals: bool
    ) -> None:
        super().__init__(console)
        self._suffix = _SUFFIXES[mode] if mode else ""
        self._names_only = names_only
        self._has_totals = totals
        self._totals: Counter[str] = Counter()

    def show(self, outcome: Outcome) -> None:
        word = "kept" if isinstance(outcome.payload, Kept) else outcome.result
        self._totals[word] += 1
        if outcome.result is Result.FAILED or (self._names_only and word == "kept"):
            return
        result = self.console.paint(word, "green" if outcome.changed else None)
        label = printable(outcome.ref.label)
        self.console.print(label if self._names_only else f"{label} {result}{self._suffix}")

    def amend(self, amendment: Amendment) -> None:
        if amendment.ready is False:
            self._totals["not ready"] += 1

    def begin_rollback(self) -> Format:
        self._has_totals = False
        if self._names_only:
            return super().begin_rollback()
        return Lines(self.console, "rollback", names_only=False, totals=False)

    def finish(self, error: Failure | None) -> None:
        if self._has_totals and self._totals:
            counts = ", ".join(f"{count} {word}" for word, count in self._totals.most_common())
            self.console.aside(f"Total: {counts}{self._suffix}")


class YamlStream(Format):
    detail = Detail.OBJECT
    _separator = ""

    def show(self, outcome: Outcome) -> None:
        if printout := _printout(outcome):
            self.console.write(self._separator + (printout.text or to_yaml(printout.config)))
            self._separator = "---\n"


class JsonList(Format):
    """One object asked for by name prints as itself."""

    detail = Detail.OBJECT

    def __init__(self, console: Console, *, by_name: bool) -> None:
        super().__init__(console)
        self._by_name = by_name
        self._count = 0
        self._items: list[Json] = []

    def item(self, outcome: Outcome) -> Json:
        printout = _printout(outcome)
        return printout and in_key_order(printout.config)

    def alone(self, item: Json) -> Json:
        return item

    def show(self, outcome: Outcome) -> None:
        self._count += 1
        if outcome.result is not Result.FAILED and (item := self.item(outcome)) is not None:
            self._items.append(item)

    def finish(self, error: Failure | None) -> None:
        if self._by_name and self._count == 1:
            if self._items:
                self.console.print(to_json(self.alone(self._items[0])))
        elif self._items or not error:
            self.console.print(to_json({"apiVersion": "v1", "kind": "List", "items": self._items}))


class Gathering(Format):
    """It shows nothing before it has all outcomes, each with its amendments."""

    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self.outcomes: list[Outcome] = []
        self._positions: dict[Key, int] = {}

    def show(self, outcome: Outcome) -> None:
        self._positions[outcome.ref.key] = len(self.outcomes)
        self.outcomes.append(outcome)

    def amend(self, amendment: Amendment) -> None:
        """A hook may run twice, and a rollback also waits for objects that it has not written."""
        if amendment.ref.key not in self._positions:
            self.show(Outcome(amendment.ref, Result.UNCHANGED))
        position = self._positions[amendment.ref.key]
        self.outcomes[position] = amendment.made_to(self.outcomes[position])


class Report(Gathering):
    detail = Detail.CHANGES

    def __init__(self, console: Console, dry_run: str | None = None) -> None:
        super().__init__(console)
        self._dry_run = dry_run
        self._rollback: Report | None = None

    def begin_rollback(self) -> Format:
        self._rollback = Report(self.console)
        return self._rollback

    def finish(self, error: Failure | None) -> None:
        digest = None if error else self.digest
        content = report(self.outcomes, error, self.console.warnings, self._dry_run, digest)
        if self.stages:
            content["stages"] = [
                {"name": name, "objects": list(map(identity, refs))} for name, refs in self.stages
            ]
        if self.applyset:
            content["applyset"] = identity(self.applyset.parent) | summary_of(self.applyset)
        if self._rollback:
            content["rollback"] = [item_of(each) for each in self._rollback.outcomes]
        self.console.print(to_json(content))
