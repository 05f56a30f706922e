"""--rollback-on-failure: a journal for the run, and its undo if the release does not come up."""

from dataclasses import replace
from pathlib import Path

from kubectl_lastapplied.apply.pruning.common import Kind
from kubectl_lastapplied.apply.undo.run import Undo
from kubectl_lastapplied.apply.wait.awaited import Awaited
from kubectl_lastapplied.apply.wait.ready import await_ready
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.model.errors import Code, Failure, as_failure
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.outcome import Amendment, Kept, Outcome, Outcomes, Result
from kubectl_lastapplied.core.readiness import rules
from kubectl_lastapplied.core.readiness.options import WaitOptions
from kubectl_lastapplied.local.journal import Journal, Journals, read_journal, undo_command
from kubectl_lastapplied.targets.select import Selected, Target, with_live
from kubectl_lastapplied.write.options import WriteOptions

_SETTLE_SECONDS = 10
_MOST_NAMED = 10


class Rollback:
    """Due from the run's first write until the release is known to be healthy."""

    _session: Session
    _options: WriteOptions
    _journal: Journal
    _path: Path

    def __init__(self, wait: WaitOptions, allowlist: list[Kind]) -> None:
        self.is_due = False
        self._wait = wait
        self._allowlist = allowlist
        self.were_ready: dict[Key, Target] = {}
        self._undone: list[Outcome] = []
        self._unsettled: list[Ref] = []
        self._obstacle: str | None = "it was interrupted"
        """What keeps the journal alive besides objects that failed. None once all are tried."""
        self._is_awaited = False

    def arm(self, session: Session, options: WriteOptions, targets: list[Selected]) -> WriteOptions:
        """Starts the journal, and returns the options that write to it."""
        self._session = session
        self.were_ready = {
            each.ref.key: each
            for each in targets
            if isinstance(each, Target)
            and each.live
            and rules.status_of(each.live, self._wait.ready_when).is_ready
        }
        self._options = WriteOptions(field_manager=options.field_manager, timeout=options.timeout)
        self._journal = options.journal or Journal()
        self._path = Journals(session.transport.server).new_path()
        self.is_due = True
        try:
            self._journal.begin(session.transport.server, self._path)
        except BaseException:
            self.stand_down()
            raise
        return replace(options, journal=self._journal)

    def stand_down(self) -> None:
        self.is_due = False
        self._path.unlink(missing_ok=True)

    def outcomes(self) -> Outcomes:
        """Undoes the run, and waits for what was ready before it."""
        self._session.listener.note("taking the run back")
        try:
            has_settled = self._journal.seal(_SETTLE_SECONDS)
            undo = Undo(self._session, read_journal(self._path)[1], self._options, self._allowlist)
            for outcome in undo.outcomes():
                self._undone.append(outcome)
                yield outcome
        except Exception as error:
            self._obstacle = as_failure(error).message
            return
        self._obstacle = None if has_settled else "a write has had no answer, and may yet land"
        if not self._is_unfinished:
            self._path.unlink(missing_ok=True)
        for each in [*self._await_old_version(), *undo.await_gone()]:
            self._unsettled += [each.ref] if each.error else []
            yield each
        self._is_awaited = True

    def _await_old_version(self) -> list[Amendment]:
        """Also waits for objects that were not written: a ConfigMap can break its readers."""
        left = {each.ref.key for each in self._undone if each.error or _is_kept(each)}
        written = {each.ref.key for each in self._undone if each.changed}
        targets = [
            each
            for each in self.were_ready.values()
            if each.ref.key not in left and rules.can_change(each.existing, self._wait.ready_when)
        ]
        found = with_live(self._session, targets)
        awaited = [
            Awaited(each.resource, each.ref, each.live, each.ref.key in written, ends_wait=False)
            for each in found
            if isinstance(each, Target) and each.live
        ]
        unread = [Amendment(e.ref, False, e.error) for e in found if isinstance(e, Outcome)]
        return unread + await_ready(self._session, awaited, self._wait)

    @property
    def _is_unfinished(self) -> bool:
        return bool(self._obstacle) or any(each.result is Result.FAILED for each in self._undone)

    def verdict(self) -> Failure:
        """Says what was taken back and what was not, however far the rollback has come."""
        lists = {
            "taken back": [each.ref for each in self._undone if each.changed],
            "kept as the run left it": [each.ref for each in self._undone if _is_kept(each)],
            "NOT taken back": [each.ref for each in self._undone if each.error],
            "not ready or not gone since": self._unsettled,
        }
        parts = [f"{title}: {_named(refs)}" for title, refs in lists.items() if refs]
        if self._is_unfinished:
            headline = ": ".join(filter(None, ["the rollback is not complete", self._obstacle]))
            parts.append(f"finish it with `{undo_command(self._path, self._session.flags)}`")
        elif self._unsettled:
            headline = "the run was rolled back, but the old version has not come up"
        else:
            parts += [] if self._is_awaited else ["the old version was not waited for"]
            parts = parts or ["it had changed nothing"]
            return Failure(Code.ROLLED_BACK, "; ".join(["the run was rolled back", *parts]))
        return Failure(Code.ROLLBACK_FAILED, "; ".join([headline, *parts]))


def _is_kept(outcome: Outcome) -> bool:
    return isinstance(outcome.payload, Kept)


def _named(refs: list[Ref]) -> str:
    more = len(refs) - _MOST_NAMED
    return ", ".join(ref.label for ref in refs[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
