"""--write-back with -k: the overlay is changed before the cluster, and back if that refuses."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from kubectl_lastapplied.core.model.errors import Code, Failure, Interrupted
from kubectl_lastapplied.core.model.ref import SECRET, Ref
from kubectl_lastapplied.core.model.values import Object, same
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.core.text.line_diff import hunks
from kubectl_lastapplied.local.overlay import OverlayFolder
from kubectl_lastapplied.local.write_back import check_writable
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Selected, Target

_HOLDS_SECRET = re.compile(r"\bSecret\b|secretGenerator")


class Changeable(Protocol):
    def changed(
        self, context: ObjectContext, change: Callable[[Object], Object]
    ) -> AbstractContextManager[bool]:
        """Makes the source render the object with this change, unless the block fails."""


def prepare_write_back(
    query: Query,
    targets: list[Selected],
    options: WriteOptions,
    is_welcome: Callable[[Object, Object], bool] = lambda *_: False,
) -> "Overlay | None":
    """Fails if the input cannot be written back. Returns the overlay, if the input is one."""
    if query.inputs.kustomization:
        return Overlay(query.inputs.kustomization, options, is_welcome)
    for target in targets:
        if isinstance(target, Target):
            check_writable(None if query.applyset else target.manifest)
    return None


class Overlay:
    def __init__(
        self, directory: str, options: WriteOptions, is_welcome: Callable[[Object, Object], bool]
    ) -> None:
        self._folder, self._options = OverlayFolder(directory), options
        self._is_welcome = is_welcome
        self._unsaved: dict[str, str] = {}
        """In a dry run, the edits for the objects so far."""

    @contextmanager
    def changed(self, context: ObjectContext, change: Callable[[Object], Object]) -> Iterator[bool]:
        """Makes the overlay render the object with this change. Yields whether a file changed."""
        # They load ruamel.yaml, which is slow to import and needed only here.
        from kubectl_lastapplied.core.overlay.kustomization import Kustomization
        from kubectl_lastapplied.core.overlay.search import Goal, Search

        folder, manifest = self._folder, context.target.manifest
        assert manifest is not None
        ref = Ref.of(manifest.value)
        with folder.opened():
            kustomization = Kustomization(folder.file, folder.read).edited(self._unsaved)
            for name in self._unsaved:
                folder.read(name)
            rendering = self._render({})
            if ref not in rendering:
                raise Failure(Code.WRITE_BACK, f"{folder.path} no longer renders it")
            goal = Goal(ref, change(rendering[ref]), context.schema, self._is_welcome)
            search = Search(kustomization, rendering, self._render, goal)
            texts = search.run()
            folder.check_writable(texts)
            if not texts:
                yield False
            elif self._options.is_dry:
                yield True
                for name, text in texts.items():
                    self._show(context, name, kustomization.read(name), text)
                self._unsaved |= texts
            else:
                with self._saved(context, texts, search.rendering):
                    yield True

    def _render(self, texts: dict[str, str]) -> dict[Ref, Object]:
        return self._folder.render(self._unsaved | texts)

    @contextmanager
    def _saved(
        self, context: ObjectContext, texts: dict[str, str], expected: dict[Ref, Object]
    ) -> Iterator[None]:
        """The files stay changed if the cluster may be too, since a retry would find no drift."""
        folder, ref = self._folder, context.target.ref
        names = ", ".join(str(folder.path / name) for name in texts)
        kept = f"the change is in {names}; run the command again to finish"
        try:
            folder.save(texts, is_private=ref.group_kind == SECRET)
            if not same(folder.render({}), expected):
                raise Failure(Code.WRITE_BACK, f"{folder.path} changed meanwhile; try again")
            yield
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and ref.key in context.session.unreported:
                raise Interrupted(f"interrupted; {kept}") from None
            if isinstance(error, Failure) and error.may_be_written:
                context.note(kept)
            else:
                folder.restore(texts)
            raise
        context.note(f"written to {names}")

    def _show(self, context: ObjectContext, name: str, old: str | None, new: str) -> None:
        listener, path = context.session.listener, self._folder.path / name
        lines = list(hunks((old or "").splitlines(), new.splitlines()))
        if not listener.show_secrets:
            if _HOLDS_SECRET.search(new):
                lines = [" ***" if line[0] == " " else line for line in lines]
            if context.target.ref.group_kind == SECRET or any(map(_HOLDS_SECRET.search, lines)):
                context.note(f"{path} would change; --show-secrets shows how")
                return
        listener.show_diff([f"--- {'/dev/null' if old is None else path}", f"+++ {path}", *lines])
