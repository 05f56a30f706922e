"""The tables of `history` and `status`."""

from kubectl_lastapplied.commands.history import History
from kubectl_lastapplied.core.config.applyset_parent import name_of_set
from kubectl_lastapplied.core.config.revisions import Revision
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.outcome import Health, Outcome, SetSummary
from kubectl_lastapplied.core.text.dump import to_json, to_yaml
from kubectl_lastapplied.output.console import Console, one_line
from kubectl_lastapplied.output.formats import Format
from kubectl_lastapplied.output.report import API_VERSION, applicable

_READY = {True: ("yes", "green"), False: ("no", "red"), None: ("unknown", "yellow")}


def _table(head: list[str], rows: list[list[str]]) -> list[list[str]]:
    """Pads the cells. The last column is free text."""
    rows = [head, *([one_line(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows]


def print_history(console: Console, history: History, output: str, *, names_sets: bool) -> None:
    if output != "table":
        document = {"apiVersion": API_VERSION, "kind": "History"}
        document |= applicable(appliedSince=history.applied_since)
        content = document | {"items": [_item(*each) for each in history.releases]}
        console.write(to_yaml(content) if output == "yaml" else f"{to_json(content)}\n")
    elif history.releases:
        head = ["NAMESPACE", "APPLYSET", "REVISION", "TIME", "USER", "STATUS", "CHANGE-CAUSE"]
        rows = [[p.namespace, name_of_set(p), *_row(revision)] for revision, p in history.releases]
        for row in _table(head, rows):
            console.print("   ".join(row if names_sets else row[2:]).rstrip())
    for ref, error in history.failures:
        console.remark_on(ref, [], [], error)


def _item(revision: Revision, parent: Ref) -> Object:
    return applicable(
        namespace=parent.namespace,
        applyset=name_of_set(parent),
        revision=revision.number,
        status=revision.status,
        undone=revision.undone or None,
        time=revision.time,
        user=revision.user,
        changeCause=revision.cause,
        rollbackTo=revision.restores,
    )


def _row(revision: Revision) -> list[str]:
    causes = [revision.restores and f"rollback to {revision.restores}", revision.cause]
    status = f"{revision.status}{', undone' * revision.undone}"
    cells = [revision.number, revision.time, revision.user or "", status]
    return [*map(str, cells), ": ".join(map(str, filter(None, causes)))]


def _standing(applyset: SetSummary) -> list[str]:
    lock, number = applyset.lock, applyset.revision
    parts = [f"revision {number} ({applyset.status})" if number else "no revision"]
    parts += [f"locked by {lock['holder']} since {lock['since']}"] if lock else []
    return parts + ([applyset.applied_since] if applyset.applied_since else [])


class StatusTable(Format):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._rows: list[tuple[Outcome, Health]] = []

    def show(self, outcome: Outcome) -> None:
        if isinstance(outcome.payload, Health):
            self._rows.append((outcome, outcome.payload))

    def finish(self, error: Failure | None) -> None:
        if self.applyset:
            heading = f"ApplySet {self.applyset.parent.described}"
            self.console.print(one_line(f"{heading}: {'; '.join(_standing(self.applyset))}"))
        rows = [
            [
                *(outcome.ref.namespace, outcome.ref.label, _READY[outcome.ready][0]),
                "; ".join(filter(None, [*(_standing(h.applyset) if h.applyset else ()), h.reason])),
            ]
            for outcome, h in self._rows
        ]
        colors = [None, *(_READY[outcome.ready][1] for outcome, _ in self._rows)]
        lines = _table(["NAMESPACE", "NAME", "READY", "DETAILS"], rows)
        for (namespace, name, ready, details), color in (
            zip(lines, colors, strict=True) if rows else ()
        ):
            cells = [namespace, name, self.console.paint(ready, color), details]
            self.console.print("   ".join(cells).rstrip())
