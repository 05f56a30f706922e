"""view: the last-applied configuration of objects."""

from functools import partial
from typing import Protocol

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.commands.opening import open_targets
from kubectl_lastapplied.core.config import comments, secrets
from kubectl_lastapplied.core.diff.drift import DriftFilter
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.paths import listed
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Config, Live
from kubectl_lastapplied.core.outcome import Outcome, Outcomes, Printout, Result
from kubectl_lastapplied.core.ownership.last_applied import LastApplied
from kubectl_lastapplied.core.text.dump import to_yaml
from kubectl_lastapplied.targets.context import ObjectContext, attempt_each
from kubectl_lastapplied.targets.last_applied import load_last_applied
from kubectl_lastapplied.targets.query import Query


def view(connection: Connection, query: Query, listener: Listener, *, commented: bool) -> Outcomes:
    session, targets = open_targets(connection, query, listener, metadata_only=True)
    yield from attempt_each(
        session, targets, partial(_view, commented=commented), metadata_only=True
    )


def _view(context: ObjectContext, commented: bool) -> Outcome:
    last_applied = load_last_applied(context, stand_in=True)
    if last_applied is None:
        return context.outcome(Result.UNCHANGED)
    shown = printout(context, context.target.existing, last_applied, commented)
    return context.outcome(Result.UNCHANGED, shown)


class _Context(Protocol):
    @property
    def schema(self) -> Schema: ...
    def note(self, *messages: str) -> None: ...
    def warn(self, *messages: str) -> None: ...


def printout(context: _Context, live: Live, last_applied: LastApplied, commented: bool) -> Printout:
    config = last_applied.config
    if last_applied.stand_in:
        from kubectl_lastapplied.core.diff.drift import find_drift

        taken = find_drift(config, live, context.schema, DriftFilter(all_managers=True))
        if taken:
            names = listed(change.path for change in taken)
            context.note(f"not shown, since others have changed or added them: {names}")
    if unknown := secrets.masked_paths(config):
        context.note(f"{listed(unknown)} has drifted, and its old value is not on record")
    text = with_stored_comments(context, live, config) if commented else None
    return Printout(config, text)


def with_stored_comments(context: _Context, live: Live, config: Config) -> str | None:
    """The configuration as YAML with the object's stored comments, if it has any."""
    stored = comments.read(live, context.warn)
    if not stored or not stored.comments or secrets.is_secret(live) or secrets.is_secret(config):
        return None
    from kubectl_lastapplied.core.roundtrip.comments import with_comments

    try:
        return with_comments(to_yaml(config), config, context.schema, stored.comments)
    except Failure as error:
        context.warn(f"its comments are not shown: {error.message}")
        return None
