"""accept --write-back for a project's app: into its own files, or else into a patch."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kubectl_lastapplied.commands.drift.accept import accept
from kubectl_lastapplied.commands.drift.choice import Choice
from kubectl_lastapplied.commands.project.rendering import patched, render, schema_of
from kubectl_lastapplied.commands.project.selection import Place, Selection
from kubectl_lastapplied.core.config.manifests import Manifest, Source, decode, read_manifests
from kubectl_lastapplied.core.edit import patches
from kubectl_lastapplied.core.listener import Sink
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import SECRET, Ref
from kubectl_lastapplied.core.model.values import Object, same, with_metadata
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.core.text.dump import to_yaml
from kubectl_lastapplied.core.text.line_diff import hunks
from kubectl_lastapplied.local.files import write_atomically
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.query import Query

_HEADING = "# A hot fix. `kubectl lastapplied accept --write-back` writes this file anew.\n"


def write_back(
    selection: Selection, place: Place, sink: Sink, options: RunOptions, choice: Choice
) -> None:
    app, folder, listener = place.app, selection.folder, place.session.listener
    folder.check_patch_folders()
    if not (app.chart or app.command or folder.is_shared(app) or folder.patches(app)):
        query = Query(inputs=folder.inputs(app))
        accept(place.connection, query, listener, sink, options, choice, to_file=True)
        return
    rendering = render(selection, place, selection.sets[app.name])
    if rendering.is_offline:
        raise Failure(Code.WRITE_BACK, "its chart needs CRDs that do not exist; apply it first")
    writer = _Patches(selection, place, rendering.unpatched, is_dry=options.write.is_dry)
    accept(
        place.connection,
        rendering.query,
        listener,
        sink,
        options,
        choice,
        to_file=True,
        into=writer,
    )


class _Patches:
    """Changes an object's one patch before the cluster, and back if that refuses."""

    def __init__(
        self, selection: Selection, place: Place, unpatched: list[Manifest], *, is_dry: bool
    ) -> None:
        self._folder, self._place, self._unpatched, self._is_dry = (
            selection.folder,
            place,
            unpatched,
            is_dry,
        )

    @contextmanager
    def changed(self, context: ObjectContext, change: Callable[[Object], Object]) -> Iterator[bool]:
        manifest, folder = context.target.manifest, self._folder.patch_folder(self._place.app)
        assert manifest
        if folder is None:
            cause = "the project has no folder for patches; add `patches: hotfixes` to its file"
            raise Failure(Code.WRITE_BACK, cause)
        ref = Ref.of(manifest.value)
        name = re.sub(r"[^\w.-]", "_", "_".join(filter(None, [ref.namespace, ref.label])))
        path = folder / f"{name}.hotfix.yaml"
        text = self._text(ref, path, change)
        try:
            old = path.read_bytes() if path.exists() else None
            if self._is_dry:
                yield True
                self._show(context, path, old, text)
                return
            _save(path, text.encode() or None, is_private=ref.group_kind == SECRET)
        except OSError as error:
            raise Failure(Code.WRITE_BACK, f"{path}: {error.strerror}") from None
        try:
            yield True
        except Failure as error:
            # It stays if the cluster may be changed too, since a retry would find no drift.
            if not error.may_be_written:
                _save(path, old, is_private=ref.group_kind == SECRET)
            raise
        context.note(f"written to {path}" if text else f"{path} is needed no more, and is deleted")

    def _text(self, ref: Ref, path: Path, change: Callable[[Object], Object]) -> str:
        """Returns the patch, once it is known to change just what is wanted."""
        session, own = self._place.session, self._folder.patches(self._place.app)
        others = [each for each in own if each.document.source.name != str(path)]

        def rendered(by: list[Manifest]) -> dict[Ref, Object]:
            in_turn = sorted(by, key=lambda each: each.document.source.name)
            return {Ref.of(e.value): e.value for e in patched(session, self._unpatched, in_turn)[0]}

        now = rendered(own)
        wanted = now | {ref: change(now[ref])}
        patch = patches.patch_between(
            rendered(others)[ref], wanted[ref], schema_of(session, now[ref])
        )
        if patch and any(each != ref and each.label == ref.label for each in now):
            patch = with_metadata(patch, namespace=ref.namespace or session.namespace)
        text = _HEADING + to_yaml(patch) if patch else ""
        if not same(
            rendered([*others, *read_manifests(Source(str(path), text), lambda _: None)]), wanted
        ):
            cause = (
                f"no patch gives exactly this change, perhaps because of another in {path.parent}"
            )
            raise Failure(Code.WRITE_BACK, cause)
        return text

    def _show(self, context: ObjectContext, path: Path, old: bytes | None, new: str) -> None:
        listener = context.session.listener
        if context.target.ref.group_kind == SECRET and not listener.show_secrets:
            context.note(f"{path} would change; --show-secrets shows how")
            return
        lines = hunks(decode(old or b"").splitlines(), new.splitlines())
        listener.show_diff([f"--- {path if old else '/dev/null'}", f"+++ {path}", *lines])


def _save(path: Path, data: bytes | None, *, is_private: bool) -> None:
    if data is None:
        path.unlink(missing_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600 if is_private else 0o666)
    write_atomically(path, data)
