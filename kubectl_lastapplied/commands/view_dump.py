"""view --local: the last-applied configuration of the objects in a dump."""

from dataclasses import dataclass, field

from kubectl_lastapplied.commands.view import printout
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.diff.helm import from_helm, release_behind
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Failure, as_failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Live
from kubectl_lastapplied.core.outcome import Outcome, Outcomes, Result, failed
from kubectl_lastapplied.core.ownership.last_applied import LastApplied, last_applied_of
from kubectl_lastapplied.local.sources import Inputs
from kubectl_lastapplied.targets.dump import Dump
from kubectl_lastapplied.targets.query import Query


@dataclass
class _Remarks:
    """Stands in for an object's context, which needs a cluster."""

    schema: Schema
    notes: list[str]
    warnings: list[str] = field(default_factory=list)

    def note(self, *messages: str) -> None:
        self.notes += messages

    def warn(self, *messages: str) -> None:
        self.warnings += messages


def view_dump(
    inputs: Inputs, query: Query, namespace: str | None, listener: Listener, *, commented: bool
) -> Outcomes:
    dump = Dump(inputs, listener)
    for live in dump.each_once(query, namespace):
        try:
            yield _view(dump, live, is_named=bool(query.names), commented=commented)
        except Exception as error:
            yield failed(Ref.of(live), as_failure(error))


def _view(dump: Dump, live: Live, *, is_named: bool, commented: bool) -> Outcome:
    ref = Ref.of(live)
    schema, is_exact = dump.types.schema_of(ref.api_version, ref.kind)
    key = None if annotation.read(live) else release_behind(live)
    if isinstance(release := dump.helm_releases(key) if key else None, Failure):
        raise release
    helm = from_helm(live, release, lambda: (live, schema))
    last_applied = (
        LastApplied.by_helm(helm, live) if helm else last_applied_of(live, lambda: schema)
    )
    if last_applied is None and is_named:
        raise annotation.missing()
    if last_applied is None:
        return Outcome(ref, Result.UNCHANGED, notes=("skipped: it has no last-applied annotation",))
    remarks = _Remarks(schema, list(last_applied.notes))
    if last_applied.stand_in and not is_exact:
        remarks.note("the dump has no CRD for it, so list items may be left out")
    shown = printout(remarks, live, last_applied, commented)
    return Outcome(ref, Result.UNCHANGED, shown, None, (*remarks.warnings,), (*remarks.notes,))
