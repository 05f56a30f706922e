"""The one value that changes during a run, and how its outcomes reach the sink."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config.release_state import ReleaseState
from kubectl_lastapplied.core.listener import Sink
from kubectl_lastapplied.core.model.ref import Key
from kubectl_lastapplied.core.outcome import Amendment, Outcome
from kubectl_lastapplied.core.plan.history import Draft
from kubectl_lastapplied.engine.step import Done
from kubectl_lastapplied.plan.facts import FactFinder


@contextlib.contextmanager
def reporting(session: Session, sink: Sink) -> Iterator[Callable[[Outcome | Amendment], None]]:
    """Yields what to report with. If the run is cut short, every write is still reported."""

    def report(event: Outcome | Amendment) -> None:
        sink.report(event)
        session.unreported.pop(event.ref.key, None)

    try:
        yield report
    except BaseException:
        flush(session, sink)
        raise


def flush(session: Session, sink: Sink) -> None:
    """Reports what is known of the objects whose outcome has not been shown."""
    for key, outcome in list(session.unreported.items()):
        sink.report(outcome)
        session.unreported.pop(key, None)


@dataclass
class RunState:
    finder: FactFinder
    """What stays and what has gone so far."""
    done: dict[Key, Done] = field(default_factory=dict)
    """What became of each item that did not fail."""
    is_blameless: bool = False
    """All that failed is unchanged, and was not ready before the run either."""
    revision: Draft | None = None
    """The revision that the run has begun."""
    is_recorded: bool = True
    """False if there was no room for that revision beside the last good one."""
    remembered: ReleaseState | None = None
    """What the parent is to remember from now on, unless that stays as it is."""

    @property
    def failed(self) -> set[Key]:
        return self.finder.failed
