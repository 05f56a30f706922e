"""edit: the loop around the editor."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kubectl_lastapplied.applying.editing import Edit, EditConflict
from kubectl_lastapplied.applying.job import Job
from kubectl_lastapplied.applying.options import WriteOptions
from kubectl_lastapplied.cluster.kubeconfig import Connection
from kubectl_lastapplied.cluster.query import Query
from kubectl_lastapplied.commands.opening import open_targets
from kubectl_lastapplied.commands.reading import without_annotation
from kubectl_lastapplied.core import annotation, secrets, validation
from kubectl_lastapplied.core.comments import clean_line
from kubectl_lastapplied.core.edit_buffer import Version
from kubectl_lastapplied.core.errors import Failure, Interrupted
from kubectl_lastapplied.core.fields import value_at
from kubectl_lastapplied.core.identity import Ref
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.core.paths import spell
from kubectl_lastapplied.core.text.manifests import Source, read_manifests
from kubectl_lastapplied.core.text.printing import to_json
from kubectl_lastapplied.core.values import MISSING
from kubectl_lastapplied.local import write_back as files
from kubectl_lastapplied.local.editor import Editor

_HEADER = re.compile(r"\A(?:#\|.*\n?)*")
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
    options: WriteOptions,
    how: EditOptions,
) -> Iterator[Outcome]:
    session, targets = open_targets(connection, query, listener, metadata_only=not how.apply)
    edits, others = [], []
    for target in {target.ref.key: target for target in targets}.values():
        if isinstance(target, Outcome):
            others.append(target)
            continue
        job = Job(session, target, metadata_only=not how.apply)
        if how.write_back:
            files.check_writable(target.manifest)
        try:
            if annotation.read(target.existing) is None:
                others.append(without_annotation(job))
            else:
                edits.append(_opened(job, options, how))
        except Failure as error:
            others.append(job.failure(error))
    yield from others
    if edits and not any(outcome.error for outcome in others):
        yield from _Loop(edits, how, listener).outcomes()


def _opened(job: Job, options: WriteOptions, how: EditOptions) -> Edit:
    opened = Edit(job, options, as_json=how.as_json)
    if not how.show_secrets and any(map(secrets.is_secret, (job.target.existing, opened.base))):
        raise Failure("SecretHidden", "editing a Secret shows its values; add --show-secrets")
    if not annotation.describes(opened.base, job.target.ref):
        raise Failure(
            "Mismatch",
            f"its annotation describes {Ref.of(opened.base).described}; "
            "repair it with `kubectl lastapplied set -f FILE`",
        )
    return opened


class _Loop:
    def __init__(self, edits: list[Edit], how: EditOptions, listener: Listener) -> None:
        self._all = edits
        self._pending = list(edits)
        self._how = how
        self._listener = listener
        self._opening = self._joined([each.page.opening_text() for each in edits])
        self._inherited_warnings = 0
        self._shown = self._versions(self._opening, check=False)
        self._done: dict[Edit, Outcome] = {}

    def outcomes(self) -> Iterator[Outcome]:
        editor = Editor(".json" if self._how.as_json else ".yaml")
        kept = f"your edit is kept in {editor.path}"
        try:
            self._run(editor)
        except Failure as error:
            yield from self._in_order()
            raise Failure(error.code, f"{error.message}; {kept}") from None
        except OSError as error:
            raise Failure("ProgramFailed", f"{editor.path}: {error.strerror}") from None
        except KeyboardInterrupt:
            raise Interrupted(f"interrupted; {kept}") from None
        if any(outcome.error for outcome in self._done.values()):
            self._listener.note(kept)
        else:
            editor.discard()
        for each in self._pending:
            self._done[each] = each.job.outcome(Result.UNCHANGED)
        yield from self._in_order()

    def _in_order(self) -> list[Outcome]:
        return [self._done[each] for each in self._all if each in self._done]

    def _run(self, editor: Editor) -> None:
        what = "applied" if self._how.apply else "stored; the live object does not change"
        header = (
            []
            if self._how.as_json
            else [f"Lines that start with #| are ours. What you save is {what}."]
        )
        body, problem = self._opening, None
        while True:
            saved = editor.edit("".join(clean_line(f"#| {line}") + "\n" for line in header) + body)
            previous, body = body, _HEADER.sub("", saved)
            if problem and body == previous and not _KEEP_MINE.search(saved):
                raise problem
            try:
                versions = {} if body == self._opening else self._versions(body, check=True)
            except Failure as error:
                problem, header = error, [f"error: {' '.join(error.message.split())}", _TRY_AGAIN]
                continue
            changed = {each: now for each, now in versions.items() if now != self._shown[each]}
            if not changed and not self._done:
                self._listener.note("edit cancelled, no changes made")
            conflicts = self._store(changed)
            if not conflicts:
                return
            problem, header, body = self._reopening(conflicts, versions)

    def _joined(self, documents: list[str]) -> str:
        return ("" if self._how.as_json else "---\n").join(documents)

    def _versions(self, body: str, *, check: bool) -> dict[Edit, Version]:
        """Line numbers count the two lines that an error puts on top."""
        warnings: list[str] = []
        manifests = read_manifests(Source("line", body, first_line=3), warnings.append)
        # Text that would be lost is an error here, unless the user's file came with it.
        if not check:
            self._inherited_warnings = len(warnings)
        elif len(warnings) > self._inherited_warnings:
            raise Failure("BadInput", warnings[-1])
        versions: dict[Edit, Version] = {}
        for manifest in manifests:
            edit = self._edit_of(Ref.of(manifest.value), manifest.place)
            if edit in versions:
                raise Failure("BadInput", f"{manifest.place}: {edit.page.ref.label} is there twice")
            versions[edit] = edit.page.version_of(manifest)
            if check:
                # What was wrong before is not this edit's doing, and may be why it was opened.
                schema = edit.page.schema
                old = set(validation.problems(edit.base, schema))
                if new := [p for p in validation.problems(manifest.value, schema) if p not in old]:
                    raise Failure("Invalid", f"{edit.page.ref.label}: {'; '.join(new[:5])}")
        return versions

    def _edit_of(self, ref: Ref, place: str) -> Edit:
        found = [
            each
            for each in self._pending
            if ref.name == each.page.ref.name
            and ref.group_kind in (each.page.ref.group_kind, Ref.of(each.base).group_kind)
            and ref.namespace in ("", each.page.ref.namespace)
        ]
        if len(found) != 1:
            cause = "needs its namespace" if found else "is not being edited"
            raise Failure(
                "BadInput",
                f"{place}: {ref.described} {cause}; the name, kind and namespace cannot change",
            )
        return found[0]

    def _store(self, changed: dict[Edit, Version]) -> dict[Edit, EditConflict]:
        conflicts = {}
        for each, saved in changed.items():
            try:
                outcome = each.store(saved, apply=self._how.apply)
                if self._how.write_back and each.write_back(self._shown[each], saved):
                    outcome = replace(outcome, result=Result.CONFIGURED)
            except EditConflict as conflict:
                conflicts[each] = conflict
                continue
            except Failure as error:
                outcome = each.job.failure(error)
                hidden = outcome.secret_values | secrets.values_in(saved.value)
                outcome = replace(outcome, secret_values=hidden)
            self._done[each] = outcome
            self._pending.remove(each)
        return conflicts

    def _reopening(
        self, conflicts: dict[Edit, EditConflict], versions: dict[Edit, Version]
    ) -> tuple[Failure, list[str], str]:
        header, names, documents = [], [], []
        for each, conflict in conflicts.items():
            for path in conflict.paths:
                theirs = value_at(conflict.theirs, path, each.page.schema)
                now = "removed" if theirs is MISSING else f"set to {to_json(theirs, None)[:200]}"
                names.append(f"{each.page.ref.label}: {spell(path)}")
                header.append(f"conflict: {names[-1]} was {now} while you were editing.")
            each.base = conflict.theirs
            documents.append(each.page.render(Version(conflict.merged, versions[each].comments)))
        header += ["Your version is below. Change it, or answer yes here:", "keep mine: no"]
        problem = Failure("Conflict", f"changed by somebody else meanwhile: {', '.join(names)}")
        return problem, header, self._joined(documents)
