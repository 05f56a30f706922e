"""Writing the annotation and nothing else, for set, edit, forget, accept and audit --fix."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import annotation, comments, secrets
from kubectl_lastapplied.core.config.annotation import COMMENTS, annotations_of
from kubectl_lastapplied.core.config.applyset_parent import set_of
from kubectl_lastapplied.core.config.comments import Revision
from kubectl_lastapplied.core.diff.drift import with_blanks_as_drift
from kubectl_lastapplied.core.diff.exact import changes_between
from kubectl_lastapplied.core.listener import Sink
from kubectl_lastapplied.core.model.paths import listed
from kubectl_lastapplied.core.model.values import Config, Live, Object, as_map
from kubectl_lastapplied.core.outcome import Detail, Outcome, Result, Write
from kubectl_lastapplied.core.ownership import transfer
from kubectl_lastapplied.core.ownership.secret_record import revealed, with_record
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.core.plan.step import Operation, Step, Written
from kubectl_lastapplied.engine.backend import Backend
from kubectl_lastapplied.engine.server_side import with_annotation_returned
from kubectl_lastapplied.engine.state import reporting
from kubectl_lastapplied.engine.step import carry_out, write_of
from kubectl_lastapplied.engine.writer import Mutation, vanished
from kubectl_lastapplied.plan.goal import Goal, Situation
from kubectl_lastapplied.targets.context import ObjectContext, Work, attempt_each
from kubectl_lastapplied.targets.select import Selected


def write_each(
    session: Session,
    targets: Sequence[Selected],
    work: Work,
    sink: Sink,
    *,
    workers: int,
    metadata_only: bool = False,
) -> None:
    """Does work that needs no plan of the whole run, such as `set`'s, on every object."""

    def noted(context: ObjectContext) -> Outcome:
        try:
            outcome = work(context)
        except Exception as error:
            outcome = context.failure(error)
        session.unreported[outcome.ref.key] = outcome
        return outcome

    outcomes = attempt_each(session, targets, noted, workers=workers, metadata_only=metadata_only)
    # Closing the outcomes lets no more writes start.
    with reporting(session, sink) as report, contextlib.closing(outcomes):
        for outcome in outcomes:
            report(outcome)


@dataclass(frozen=True)
class _Mutate(Goal):
    mutation: Mutation

    def step(self, now: Situation) -> Step:
        if now.live is None:
            raise vanished()
        return Step(Operation.UPDATE, now.live, self.mutation(now.live))


def update(context: ObjectContext, live: Live, mutation: Mutation, backend: Backend) -> Written:
    """Writes what the mutation makes of the object, anew after each conflict."""
    return carry_out(context, live, _Mutate(mutation), backend)


def write_annotation(
    context: ObjectContext,
    live: Live,
    config_for: Callable[[Live], Config | None],
    revision: Revision,
    backend: Backend,
    *,
    is_on_purpose: bool = True,
) -> Written:
    """Records the configuration that `config_for` gives for the object. None is no change."""

    def mutation(live: Live) -> Object:
        config = config_for(live)
        return (
            live
            if config is None
            else recorded(
                context, live, config, revision, backend.options, is_on_purpose=is_on_purpose
            )
        )

    return with_annotation_returned(
        update(context, live, mutation, backend), backend.writer(context)
    )


def recorded(
    context: ObjectContext,
    live: Live,
    config: Config,
    revision: Revision,
    options: WriteOptions,
    *,
    is_on_purpose: bool = True,
) -> Object:
    """The object with this configuration on record, and its comments and owners in step.

    Unless `is_on_purpose`, it is only repaired, and may still be drift from its set's revision.
    """
    last_applied, manager = annotation.read_own(live), options.client_side.manager
    config = revealed(config, live)
    wanted = with_record(live, config, live, manager)
    if unlike := secrets.differing_keys(config, live):
        context.note(
            f"{listed(unlike)} now counts as drifted: a Secret's values are not recorded, "
            "so only an apply can store another"
        )
    if last_applied is not None and wanted is not live:
        wanted = transfer.release(wanted, last_applied, config, context.schema, manager)
        wanted = with_blanks_as_drift(wanted, last_applied, config, context.schema)
    if revision or COMMENTS in annotations_of(wanted):
        wanted = comments.revise(wanted, config, context.schema, revision, context.warn)
    if set_of(config) and wanted is not live and is_on_purpose:
        wanted = annotation.as_revised(wanted)
    if not annotation.fits(wanted):
        raise annotation.too_large(wanted)
    return wanted


def annotation_outcome_of(context: ObjectContext, written: Written) -> Outcome:
    """Reports a write of the annotation by the changes inside it."""
    if context.session.listener.detail is not Detail.CHANGES or written.result is Result.UNCHANGED:
        return context.outcome(written.result, write_of(context, written))
    before, after = (
        as_map(annotation.read_if_sound(obj or {})) for obj in (written.before, written.after)
    )
    changes = tuple(changes_between(before, after, context.schema_if_known))
    return context.outcome(written.result, Write(written.method, changes, annotation_only=True))
