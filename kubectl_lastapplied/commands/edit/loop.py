"""edit: the loop around the editor."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.commands.edit.store import Edit, EditConflict
from kubectl_lastapplied.commands.opening import open_targets
from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.config.comments import clean_line
from kubectl_lastapplied.core.edit.buffer import Version
from kubectl_lastapplied.core.edit.saved_buffer import BufferReader
from kubectl_lastapplied.core.listener import Listener, Sink
from kubectl_lastapplied.core.model.errors import Code, Failure, Interrupted
from kubectl_lastapplied.core.model.fields import value_at
from kubectl_lastapplied.core.model.paths import spell
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import MISSING
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.core.text.dump import to_json
from kubectl_lastapplied.engine.backend import Backend, backend_for
from kubectl_lastapplied.engine.state import reporting
from kubectl_lastapplied.local.programs import Editor
from kubectl_lastapplied.local.write_back import check_writable
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.last_applied import load_own_last_applied
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Target, each_once

_TOP_COMMENTS = re.compile(r"\A(?:[ \t]*(?:#.*)?(?:\n|\Z))*+")
_HEADER_LINE = re.compile(r"^#\|.*\n?", re.MULTILINE)
_ERROR_LINES = 2
_KEEP_MINE = re.compile(r"^#\| keep mine: *yes\b", re.MULTILINE | re.IGNORECASE)
_TRY_AGAIN = "Not stored. Correct it below, or save it as it is to give up."


@dataclass(frozen=True)
class EditOptions:
    apply: bool
    write_back: bool
    as_json: bool
    show_secrets: bool


def edit(
    connection: Connection,
    query: Query,
    listener: Listener,
    sink: Sink,
    options: WriteOptions,
    how: EditOptions,
) -> None:
    session, targets = open_targets(connection, query, listener, metadata_only=not how.apply)
    for target in targets if how.write_back else ():
        if isinstance(target, Target):
            check_writable(target.manifest)
    backend, edits, others = backend_for(session, options), [], []
    for target in each_once(targets):
        if isinstance(target, Outcome):
            others.append(target)
            continue
        context = ObjectContext(session, target, metadata_only=not how.apply)
        try:
            if load_own_last_applied(context, stand_in=False, edits=True):
                edits.append(_opened(context, backend, how))
            else:
                others.append(context.outcome(Result.UNCHANGED))
        except Failure as error:
            others.append(context.failure(error))
    with reporting(session, sink) as report:
        for outcome in others:
            report(outcome)
        if edits and not any(outcome.error for outcome in others):
            for outcome in _Loop(edits, how, listener).outcomes():
                report(outcome)


def _opened(context: ObjectContext, backend: Backend, how: EditOptions) -> Edit:
    opened = Edit(context, backend, as_json=how.as_json)
    if not how.show_secrets and any(map(secrets.is_secret, (context.target.existing, opened.base))):
        raise Failure(Code.SECRET_HIDDEN, "editing a Secret shows its values; add --show-secrets")
    return opened


class _Loop:
    def __init__(self, edits: list[Edit], how: EditOptions, listener: Listener) -> None:
        self._all = edits
        self._pending = {each.document.ref: each for each in edits}
        self._how = how
        self._listener = listener
        self._opening = self._joined([each.document.opening.text for each in edits])
        self._reader = BufferReader(self._opening, first_line=_ERROR_LINES + 1)
        self._shown = {each.document.ref: each.document.opening for each in edits}
        self._done: dict[Edit, Outcome] = {}

    def outcomes(self) -> Iterator[Outcome]:
        editor = Editor(".json" if self._how.as_json else ".yaml")
        kept = f"your edit is kept in {editor.path}"
        try:
            self._run(editor)
        except Failure as error:
            raise Failure(error.code, error.message + self._leave(editor, kept)) from None
        except KeyboardInterrupt:
            raise Interrupted("interrupted" + self._leave(editor, kept)) from None
        except Exception:
            self._listener.note(kept)
            raise
        if any(outcome.error or each.is_incomplete for each, outcome in self._done.items()):
            self._listener.note(kept)
        else:
            editor.discard()
        for each in self._pending.values():
            self._done[each] = each.context.outcome(Result.UNCHANGED)
        yield from self._in_order()

    def _leave(self, editor: Editor, kept: str) -> str:
        if not editor.was_changed():
            editor.discard()
            return ""
        return f"; {kept}"

    def _in_order(self) -> list[Outcome]:
        return [self._done[each] for each in self._all if each in self._done]

    def _run(self, editor: Editor) -> None:
        what = "applied" if self._how.apply else "stored; the live object does not change"
        header = [] if self._how.as_json else [f"What you save is {what}. #| lines are not kept."]
        body, problem = self._opening, None
        while True:
            saved = editor.edit("".join(clean_line(f"#| {line}") + "\n" for line in header) + body)
            previous, body = body, self._without_header(saved)
            if problem and body == previous and not _KEEP_MINE.search(saved):
                raise problem
            documents = [each.document for each in self._pending.values()]
            is_untouched = not problem and body == previous
            try:
                versions = {} if is_untouched else self._reader.versions(body, documents)
            except Failure as error:
                problem, header = error, [f"error: {' '.join(error.message.split())}", _TRY_AGAIN]
                continue
            changed = {ref: now for ref, now in versions.items() if now != self._shown[ref]}
            if not changed and not self._done:
                self._listener.note("edit cancelled, no changes made")
            conflicts = self._store(changed)
            if not conflicts:
                return
            problem, header, body = self._reopening(conflicts, versions)

    def _without_header(self, saved: str) -> str:
        """Also where the user has typed above it. A file's own `#|` lines stay."""

        def unless_own(line: re.Match[str]) -> str:
            return line[0] if f"\n{line[0]}" in f"\n{self._opening}" else ""

        return _TOP_COMMENTS.sub(lambda top: _HEADER_LINE.sub(unless_own, top[0]), saved, count=1)

    def _joined(self, texts: list[str]) -> str:
        return ("" if self._how.as_json else "---\n").join(texts)

    def _store(self, changed: dict[Ref, Version]) -> dict[Edit, EditConflict]:
        conflicts = {}
        for ref, saved in changed.items():
            each = self._pending[ref]
            try:
                outcome = each.store(saved, apply=self._how.apply)
                if self._how.write_back and each.write_back(self._shown[ref], saved):
                    outcome = replace(outcome, result=Result.CONFIGURED)
            except EditConflict as conflict:
                conflicts[each] = conflict
                continue
            except Exception as error:
                outcome = each.context.failure(error)
            each.context.session.unreported[outcome.ref.key] = outcome
            self._done[self._pending.pop(ref)] = outcome
        return conflicts

    def _reopening(
        self, conflicts: dict[Edit, EditConflict], versions: dict[Ref, Version]
    ) -> tuple[Failure, list[str], str]:
        header, names, texts = [], [], []
        for each, conflict in conflicts.items():
            document = each.document
            for path in conflict.paths:
                theirs = value_at(conflict.theirs, path, document.schema)
                now = "removed" if theirs is MISSING else f"set to {to_json(theirs, None)[:200]}"
                names.append(f"{document.ref.label}: {spell(path)}")
                header.append(f"conflict: {names[-1]} was {now} while you were editing.")
            # From here on, it is an edit of what they applied.
            each.base = conflict.theirs
            self._shown[document.ref] = Version(
                document.as_shown(conflict.theirs), self._shown[document.ref].comments
            )
            texts.append(document.render(Version(conflict.merged, versions[document.ref].comments)))
        header += ["Your version is below. Change it, or answer yes here:", "keep mine: no"]
        problem = Failure(Code.CONFLICT, f"changed by somebody else meanwhile: {', '.join(names)}")
        return problem, header, self._joined(texts)
