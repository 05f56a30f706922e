"""From an app's source and patches to its manifests."""

import contextlib
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.commands.project.selection import Place, Selection
from kubectl_lastapplied.core.config.manifests import Manifest, read_manifests
from kubectl_lastapplied.core.config.release_state import DELETING
from kubectl_lastapplied.core.edit import patches
from kubectl_lastapplied.core.model.errors import Code, Failure, InputError
from kubectl_lastapplied.core.model.paths import listed
from kubectl_lastapplied.core.model.ref import Ref, kinds_defined_by
from kubectl_lastapplied.core.model.schema import UNKNOWN, Schema
from kubectl_lastapplied.core.model.values import Object, as_map, same
from kubectl_lastapplied.local import sources
from kubectl_lastapplied.local.renderers import Helm, printed_by
from kubectl_lastapplied.local.sources import Inputs
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.targets.query import Query


@dataclass(frozen=True)
class Rendering:
    unpatched: list[Manifest]
    manifests: list[Manifest]
    crds: list[Manifest] = field(default_factory=list)
    """Those of a chart's crds/, which are no members."""
    is_offline: bool = False
    stand_in: str | None = None
    """For a chart that needs CRDs which do not exist yet, a digest of all that it is made from."""
    notes: Sequence[str] = ()

    @property
    def query(self) -> Query:
        return Query(inputs=Inputs(rendered=tuple(self.manifests)))


def render(
    selection: Selection, place: Place, applyset: ApplySet, *, is_offline: bool = False
) -> Rendering:
    """Renders a chart as an install or an upgrade, by what the set remembers."""
    app, folder, warn = place.app, selection.folder, place.session.listener.warn
    if app.chart:
        helm = Helm(folder, app)
        if is_offline and not selection.allows_commands:
            helm.check_contained(folder.root)
        found = _chart(helm, place, applyset, is_offline=is_offline)
    elif not app.command:
        found = Rendering(sources.load(folder.inputs(app), warn, prunes=True), [])
    elif selection.allows_commands:
        source = printed_by(app.command, f"the command of {app.name}", folder.root)
        found = Rendering(read_manifests(source, warn), [])
    else:
        cause = f"{app.name} runs a command; if you trust this file, give --allow-commands"
        raise folder.project.error((*app.path, "command"), cause)
    if not found.unpatched:
        raise Failure(Code.NO_OBJECTS, f"the app {app.name} renders no objects")
    own = folder.patches(app)
    manifests, notes = patched(place.session, found.unpatched, own)
    texts = json.dumps([found.stand_in, *(each.value for each in own)], sort_keys=True)
    stand_in = found.stand_in and hashlib.sha256(texts.encode()).hexdigest()
    return replace(found, manifests=manifests, stand_in=stand_in, notes=notes)


def _chart(helm: Helm, place: Place, applyset: ApplySet, *, is_offline: bool) -> Rendering:
    session, state = place.session, applyset.state
    is_upgrade = bool(applyset.index.last_good or state.digest) and state.unfinished not in DELETING
    crds, refusal = read_manifests(helm.crds(), session.listener.warn), None

    def rendered(kubeconfig: Object | None, *flags: str) -> list[Manifest]:
        source = helm.template(kubeconfig, *flags, is_upgrade=is_upgrade)
        return read_manifests(source, lambda _: None)

    # `helm show crds` also has those of the subcharts that the values turn off.
    with contextlib.suppress(Failure):
        wanted = {Ref.of(e.value) for e in rendered(None, "--include-crds")} if crds else set()
        crds = [each for each in crds if Ref.of(each.value) in wanted]

    # A chart may also leave out what the cluster cannot take yet.
    lacks_crds = not all(session.serves(*kind) for e in crds for kind in kinds_defined_by(e.value))
    if not (is_offline or lacks_crds):
        try:
            return Rendering(rendered(session.settings.as_kubeconfig()), [], crds)
        except Failure as error:
            if "no matches for kind" not in error.message:
                raise
            refusal = error
    manifests = rendered(None)
    lacks_crds |= not all(session.serves(e.value["apiVersion"], e.value["kind"]) for e in manifests)
    if refusal and not lacks_crds:
        raise refusal
    return Rendering(manifests, [], crds, True, helm.digest() if lacks_crds else None)


def schema_of(session: Session, obj: Object) -> Schema:
    kind = obj["apiVersion"], obj["kind"]
    return (
        session.schemas.of(session.discovery.for_kind(*kind)) if session.serves(*kind) else UNKNOWN
    )


def patched(
    session: Session, manifests: list[Manifest], own: Sequence[Manifest]
) -> tuple[list[Manifest], list[str]]:
    """Applies the patches in their order. Also returns a note for each that can go."""
    manifests, notes = list(manifests), []
    for patch in own:
        places = [
            i
            for i, e in enumerate(manifests)
            if patches.is_for(patch.value, e.value, session.namespace)
        ]
        if not places:
            cause = f"the app no longer has {Ref.of(patch.value).label}; change or delete the patch"
            raise InputError(patch.place, cause)
        for index in places:
            old = manifests[index]
            try:
                value, needless = patches.applied(
                    patch.value, old.value, schema_of(session, old.value)
                )
            except Failure as error:
                raise Failure(error.code, f"{patch.place}: {error.message}") from None
            if Ref.of(as_map(value)) != Ref.of(old.value):
                raise InputError(patch.place, "a patch cannot delete or rename a whole object")
            manifests[index] = replace(old, value=value)
            if needless or same(value, old.value):
                what = "the patch" if same(value, old.value) else f"{listed(needless)} of the patch"
                notes.append(f"{patch.place}: the source has its value now, so {what} can go")
    return manifests, notes


def rendered_query(selection: Selection, place: Place) -> Query:
    """Renders an app for a command that compares its manifests."""
    selection.folder.check_patch_folders()
    found = render(selection, place, selection.sets[place.app.name])
    for note in [*found.notes, *[offline_note(place)] * found.is_offline]:
        place.session.listener.note(note)
    return found.query


def offline_note(place: Place) -> str:
    return f"{place.app.name} is unchecked: its chart was rendered without the cluster"
