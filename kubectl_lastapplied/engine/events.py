"""Sending outcomes to the sink, so that a run that is cut short still reports every write."""

import contextlib
from collections.abc import Sequence
from typing import Self

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.listener import Sink
from kubectl_lastapplied.core.outcome import Amendment, Outcome
from kubectl_lastapplied.targets.context import ObjectContext, Work, attempt_each
from kubectl_lastapplied.targets.select import Selected


class Events:
    """A context manager. On an error it reports what is known of the objects not yet reported."""

    def __init__(self, session: Session, sink: Sink) -> None:
        self._unreported = session.unreported
        self.sink = sink

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error:
            self.flush()

    def report(self, event: Outcome | Amendment) -> None:
        self.sink.report(event)
        self._unreported.pop(event.ref.key, None)

    def flush(self) -> None:
        for outcome in list(self._unreported.values()):
            self.report(outcome)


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
    with Events(session, sink) as events, contextlib.closing(outcomes):
        for outcome in outcomes:
            events.report(outcome)
