"""accept: record drift as if it had been applied, and leave the object's own fields alone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.commands.drift.choice import Choice, Drifted, resolve_each
from kubectl_lastapplied.commands.drift.opening import opened
from kubectl_lastapplied.commands.overlay import Changeable, prepare_write_back
from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.config.applyset_parent import set_of
from kubectl_lastapplied.core.config.comments import Edited
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.diff.exact import Change, changes_between
from kubectl_lastapplied.core.edit.accept import as_written, in_file, with_accepted
from kubectl_lastapplied.core.edit.drifted_fields import still_drifted, wholly_resolved
from kubectl_lastapplied.core.listener import Listener, Sink
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import listed
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import MISSING, Config, Live, Object, same
from kubectl_lastapplied.core.outcome import Outcome, Result, Write
from kubectl_lastapplied.core.ownership.handover import hand_over
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.core.plan.step import Written
from kubectl_lastapplied.engine.annotation import annotation_outcome_of, recorded, update
from kubectl_lastapplied.engine.backend import Backend
from kubectl_lastapplied.engine.server_side import with_annotation_returned
from kubectl_lastapplied.local.write_back import as_saved_now, write_back
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.last_applied import load_own_last_applied
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Selected, Target


def accept(
    connection: Connection,
    query: Query,
    listener: Listener,
    sink: Sink,
    run_options: RunOptions,
    choice: Choice,
    *,
    to_file: bool,
    into: Changeable | None = None,
) -> None:
    """With `to_file`, the change goes `into` a project's patches, or into the query's files."""
    options, overlay = run_options.write, into

    def resolve(drifted: Drifted) -> Outcome:
        context, chosen = drifted.context, drifted.offered
        if drifted.last_applied.helm:
            raise drifted.last_applied.helm.refusal()
        if choice.ask and chosen:
            chosen = choice.ask(context.target.ref, chosen)
        if not chosen:
            return context.outcome(Result.UNCHANGED)
        return _Acceptance(drifted, chosen, backend).carry_out(overlay, to_file=to_file)

    with opened(connection, query, listener, run_options, choice) as (session, backend, targets, _):
        if to_file and not into:
            is_accepted = partial(_is_accepted_too, session, targets, choice)
            overlay = prepare_write_back(query, targets, options, is_accepted)
        # Objects may share a file, so write-back takes them one by one.
        resolve_each(session, targets, choice, resolve, sink, one_by_one=to_file)


def _is_accepted_too(
    session: Session, targets: list[Selected], choice: Choice, old: Object, new: Object
) -> bool:
    """Whether this run accepts that change to another object, as of an image that two share."""
    for target in [] if choice.ask else targets:
        if not (isinstance(target, Target) and target.manifest and target.live):
            continue
        if Ref.of(target.manifest.value) == Ref.of(old):
            context = ObjectContext(session, target)
            with suppress(Failure):
                if last_applied := load_own_last_applied(context, stand_in=True):
                    offered = Drifted(context, last_applied, choice).offered
                    values = {change.path: change.after for change in offered}
                    changes = changes_between(old, new, context.schema)
                    return all(c.path in values and same(c.after, values[c.path]) for c in changes)
    return False


class _Acceptance:
    def __init__(self, drifted: Drifted, chosen: list[Change], backend: Backend) -> None:
        self._drifted, self._context = drifted, drifted.context
        self._chosen, self._backend, self._options = chosen, backend, backend.options
        exact = [path for path, field in drifted.named.items() if path == field]
        self._changes = as_written(chosen, drifted.live, self._context.schema, exact)

    def carry_out(self, overlay: Changeable | None, *, to_file: bool) -> Outcome:
        context, file = self._context, self._context.target.manifest
        if file and to_file:
            self._check_secrets()
            self._check_file_was_applied()
            with overlay.changed(context, self._value_of) if overlay else self._in_the_file(file):
                written = self._record()
        else:
            if file:
                self._value_of(file.value)
            written = self._record()
            context.note(
                "the next apply of the old file undoes this; change the file too, "
                "as -f or -k with --write-back would have"
            )
        written = with_annotation_returned(written, self._backend.writer(context))
        if not self._drifted.last_applied.stand_in:
            return annotation_outcome_of(context, written)
        changes = tuple(Change(each.path, each.before, each.after) for each in self._changes)
        return context.outcome(written.result, Write(written.method, changes, annotation_only=True))

    def _record(self) -> Written:
        return update(self._context, self._context.target.existing, self._mutation, self._backend)

    @contextmanager
    def _in_the_file(self, file: Manifest) -> Iterator[None]:
        """Changes the file before the cluster, and changes it back if the cluster refuses.

        Once the annotation has the values they are no drift, so a retry would not find them.
        """
        if self._options.is_dry:
            self._text_of(as_saved_now(file))
            yield
            return
        texts: list[str] = []

        def changed(now: Manifest) -> str:
            texts.extend([now.document.text, self._text_of(now)])
            return texts[1]

        def restored(now: Manifest) -> str:
            return texts[0] if now.document.text == texts[1] else now.document.text

        write_back(file, changed, cluster_written=False)
        try:
            yield
        except Failure as error:
            if not error.may_be_written:
                write_back(file, restored, cluster_written=False)
            raise

    def _mutation(self, real: Live) -> Object:
        context, schema, live = self._context, self._context.schema, self._drifted.as_seen(real)
        last_applied, drift = self._drifted.afresh(live)
        chosen = still_drifted(self._chosen, drift, live, schema, reverting=False)
        if not chosen:
            return real
        config = Config(with_accepted(last_applied.config, self._changes, live, schema))
        wanted: Object = live
        if not last_applied.stand_in:
            config = annotation.completed(config, context.target.ref.namespace)
            wanted = recorded(context, live, config, Edited(), self._options)
        paths = wholly_resolved(chosen, drift, schema)
        wanted = hand_over(wanted, paths, secrets.as_stored(config), schema)
        # Of a Secret only the owners may have changed.
        is_member = context.target.deployed or set_of(config)
        return annotation.as_revised(wanted) if is_member and not last_applied.stand_in else wanted

    def _check_secrets(self) -> None:
        if self._context.session.listener.show_secrets or not secrets.is_secret(self._drifted.live):
            return
        if hidden := [c.path for c in self._changes if secrets.mask(c.after, c.path) != c.after]:
            raise Failure(
                Code.SECRET_HIDDEN,
                f"{listed(hidden)} would be written to the file; add --show-secrets",
            )

    def _check_file_was_applied(self) -> None:
        """Refuses to replace, unasked, a value of the file that may never have been applied."""
        drifted = self._drifted
        if not drifted.last_applied.stand_in or drifted.is_hand_picked:
            return
        lost = [e for e in self._chosen if e.before is not MISSING and not same(e.before, e.after)]
        if lost := lost + drifted.displaced_by(self._chosen, drifted.live):
            raise Failure(
                Code.WRITE_BACK,
                f"the file may have a change of its own to {listed(each.path for each in lost)}, "
                "and a server-side apply keeps no old value to tell; to replace the file's value, "
                "choose the drift with --field or -i",
            )

    def _value_of(self, file: Object) -> Object:
        live, schema, before = self._drifted.live, self._context.schema, self._drifted.last_applied
        if (written_as := Ref.of(file).api_version) != live["apiVersion"]:
            raise Failure(
                Code.WRITE_BACK,
                f"it was applied as {live['apiVersion']} and the file has {written_as}; "
                "apply the file first",
            )
        if before.stand_in:
            displaced = self._drifted.displaced_by(self._chosen, live)
            return with_accepted(file, self._changes + displaced, live, schema)
        old = self._drifted.old_config(before)
        return in_file(file, old, with_accepted(old, self._changes, live, schema), schema)

    def _text_of(self, file: Manifest) -> str:
        # It loads ruamel.yaml, which is slow to import and needed only here.
        from kubectl_lastapplied.core.roundtrip.rewrite import rewritten

        return rewritten(file, self._value_of(file.value), self._context.schema)
