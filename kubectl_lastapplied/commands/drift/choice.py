"""What accept and revert share: finding each object's drift, and choosing among it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.commands.opening import open_targets
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.diff.applied_since import APPLIED_BY_HAND, as_changed_by_hand
from kubectl_lastapplied.core.diff.drift import DriftFilter, find_drift, without_autoscaled
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.edit.drifted_fields import has_field, named_by
from kubectl_lastapplied.core.edit.file_as_record import displaced, lacking, with_old_values
from kubectl_lastapplied.core.listener import Listener, Sink
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import Path, listed, overlap, spell
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Config, Live, dig
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.core.ownership.last_applied import LastApplied, last_applied_of
from kubectl_lastapplied.core.ownership.replicas import REPLICAS
from kubectl_lastapplied.core.ownership.secret_record import with_file_values
from kubectl_lastapplied.core.plan.history import may_be_absent
from kubectl_lastapplied.engine.annotation import write_each
from kubectl_lastapplied.targets.context import ObjectContext, Work, attempt_each, autoscaler_of
from kubectl_lastapplied.targets.last_applied import load_own_last_applied
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Selected, Target, each_once

Ask = Callable[[Ref, list[Change]], list[Change]]
"""Shows an object's drifted fields to the user, and returns those to act on."""


@dataclass(frozen=True)
class Choice:
    """Which drift to accept or revert, as the flags say."""

    drift_filter: DriftFilter
    fields: tuple[Path, ...] = ()
    ask: Ask | None = None

    @property
    def is_hand_picked(self) -> bool:
        return bool(self.fields or self.ask)


class Drifted:
    """One object's drift, as it was when the object was read."""

    def __init__(self, context: ObjectContext, last_applied: LastApplied, choice: Choice) -> None:
        self.context = context
        target = context.target
        self.live, self.applied_since = as_changed_by_hand(
            target.existing, target.deployed, context.schema
        )
        if last_applied.helm:
            self.live, self.applied_since = last_applied.helm.seen(target.existing), []
        if self.applied_since:
            last_applied = last_applied_of(self.live, lambda: context.schema) or last_applied
        self.last_applied = last_applied
        self._choice, self.is_hand_picked = choice, choice.is_hand_picked
        self.file = (
            context.target.config if last_applied.stand_in and context.target.manifest else None
        )
        """The file, where it has the only record of old values."""
        self.changes = self._drift(last_applied, self.live, choice.drift_filter)
        self.named = self._named_among(self.changes)
        """For each drifted path that a --field covers, that --field."""

    def old_config(self, last_applied: LastApplied) -> Config:
        """Returns what was last applied, with the file's values where none are on record."""
        target = self.context.target
        if target.deployed and not last_applied.stand_in:
            return target.deployed.with_values(last_applied.config)
        if self.file or not target.manifest:
            return self.file or last_applied.config
        return with_file_values(last_applied.config, target.config)

    @property
    def offered(self) -> list[Change]:
        """All the drift, or with --field the part that it names."""
        return [each for each in self.changes if each.path in self.named or not self._choice.fields]

    def _drift(self, last_applied: LastApplied, live: Live, shown: DriftFilter) -> list[Change]:
        schema = self.context.schema
        drift = find_drift(last_applied.config, live, schema, shown)
        old = self.old_config(last_applied)
        # Only the file can say that a server-side apply has set the count.
        if not (self.is_hand_picked and dig(self.file, *REPLICAS) is not None):
            drift = without_autoscaled(drift, shown, lambda: autoscaler_of(self.context, live))
        return drift if old is last_applied.config else with_old_values(drift, old, schema)

    def displaced_by(self, changes: list[Change], live: Live) -> list[Change]:
        """The removals that came with these changes, and that only the file can show."""
        schema = self.context.schema
        return displaced(lacking(self.file, live, schema), changes, schema) if self.file else []

    def note_lacking(self) -> None:
        gone = lacking(self.file, self.live, self.context.schema) if self.file else []
        known = self.changes + displaced(gone, self.changes, self.context.schema)
        if paired := displaced(gone, self.offered, self.context.schema):
            names = listed(each.path for each in paired)
            self.context.note(f"only the file has {names}, which a drifted field seems to replace")
        paths = [
            each.path
            for each in gone
            if self._is_asked_about(each.path)
            and not self._choice.drift_filter.ignores(each.path, None)
            and not any(overlap(each.path, other.path) for other in known)
        ]
        if paths:
            self.context.note(
                f"only the file has {listed(paths)}, which is left to the next apply: after a "
                "server-side apply, a removal cannot be told from a change to the file"
            )

    def _is_asked_about(self, path: Path) -> bool:
        return not self._choice.fields or any(overlap(path, each) for each in self._choice.fields)

    def _named_among(self, drift: list[Change]) -> dict[Path, Path]:
        config, schema = self.last_applied.config, self.context.schema
        return named_by(self._choice.fields, drift, config, self.live, schema)

    def note_other_managers(self) -> None:
        everybodys = self._choice.drift_filter._replace(all_managers=True)
        drift = find_drift(self.last_applied.config, self.live, self.context.schema, everybodys)
        is_autoscaled = partial(autoscaler_of, self.context, self.live)
        drift = without_autoscaled(drift, self._choice.drift_filter, is_autoscaled)
        shown = {change.path for change in self.changes}
        hidden = [c for c in drift if c.path not in shown and self._is_asked_about(c.path)]
        if names := ", ".join(sorted({str(change.manager) for change in hidden})):
            self.context.note(f"fields were also added by {names}; --all-managers takes them in")

    def as_seen(self, live: Live) -> Live:
        """Returns the object with Helm's record, or with what was applied since its revision."""
        if self.last_applied.helm:
            return self.last_applied.helm.seen(live)
        return as_changed_by_hand(live, self.context.target.deployed, self.context.schema)[0]

    def was_applied(self, change: Change) -> bool:
        is_new = any(overlap(change.path, path) for path in self.applied_since)
        return is_new or change.manager == APPLIED_BY_HAND

    def afresh(self, live: Live) -> tuple[LastApplied, list[Change]]:
        """What is on record, and all the drift, of the object as a write now finds it."""
        schema = self.context.schema
        last_applied = last_applied_of(live, lambda: schema)
        if last_applied is None:
            raise annotation.missing()
        last_applied = last_applied._replace(helm=self.last_applied.helm)
        everything = DriftFilter(all_managers=self._choice.drift_filter.all_managers)
        return last_applied, self._drift(last_applied, live, everything)


def drifted_paths(connection: Connection, listener: Listener, query: Query) -> list[str]:
    """What completion offers for --field."""
    found: set[str] = set()

    def collect(drifted: Drifted) -> Outcome:
        found.update(spell(change.path) for change in drifted.changes)
        return drifted.context.outcome(Result.UNCHANGED)

    if "-" not in query.inputs.filenames:
        session, targets = open_targets(connection, query, listener, metadata_only=False)
        list(
            attempt_each(session, targets, _work(session, targets, Choice(DriftFilter()), collect))
        )
    return sorted(found)


def has_drift(session: Session, targets: list[Selected], choice: Choice) -> bool:
    def found(drifted: Drifted) -> Outcome:
        return drifted.context.outcome(Result.DIFFERS if drifted.offered else Result.UNCHANGED)

    outcomes = attempt_each(session, targets, _work(session, targets, choice, found))
    return any(each.result is not Result.UNCHANGED for each in outcomes)


def resolve_each(
    session: Session,
    targets: list[Selected],
    choice: Choice,
    resolve: Callable[[Drifted], Outcome],
    sink: Sink,
    *,
    one_by_one: bool = False,
) -> None:
    workers = 1 if one_by_one or choice.ask else session.concurrency
    work = _work(session, targets, choice, resolve)
    write_each(session, each_once(targets), work, sink, workers=workers)
    for note in choice.drift_filter.notes(session.schemas.in_use()):
        session.listener.note(note)


def _work(
    session: Session, targets: list[Selected], choice: Choice, resolve: Callable[[Drifted], Outcome]
) -> Work:
    resources = {each.resource for each in targets if isinstance(each, Target)}

    def is_for_others(field: Path, schema: Schema) -> bool:
        """A file may hold several kinds, and a --field needs to fit only one of them."""
        schemas = map(session.schemas.of, resources)
        return not has_field(schema, field) and any(has_field(each, field) for each in schemas)

    def work(context: ObjectContext) -> Outcome:
        fields = tuple(each for each in choice.fields if not is_for_others(each, context.schema))
        if choice.fields and not fields:
            return context.outcome(Result.UNCHANGED)
        if context.target.manifest and context.target.live is None:
            if may_be_absent(context.target.config):
                return context.outcome(Result.UNCHANGED)
            verb = "revert --applyset" if context.target.applyset else "apply"
            raise Failure(Code.NOT_FOUND, f"not found; `{verb}` creates it again")
        last_applied = load_own_last_applied(context, stand_in=True)
        if last_applied is None:
            return context.outcome(Result.UNCHANGED)
        drifted = Drifted(context, last_applied, replace(choice, fields=fields))
        drifted.note_other_managers()
        drifted.note_lacking()
        return resolve(drifted)

    return work
