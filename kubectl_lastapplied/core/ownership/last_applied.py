"""What was last applied to an object: its annotation or, failing that, what stands in for one."""

from collections.abc import Callable
from typing import NamedTuple

from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.model.ref import CONFIG_MAP, SECRET, Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Config, Live, Object, as_map, dig, with_metadata
from kubectl_lastapplied.core.ownership.helm import FromHelm
from kubectl_lastapplied.core.ownership.managers import (
    SERVER_SIDE_MANAGER,
    Manager,
    managers_of,
    may_record,
    owned_part,
)
from kubectl_lastapplied.core.ownership.secret_record import revealed

_HELM = "helm"


class LastApplied(NamedTuple):
    config: Config
    stand_in: str | None = None
    """The server-side manager whose fields these are, if there is no annotation."""
    helm: FromHelm | None = None

    @classmethod
    def by_helm(cls, found: FromHelm, live: Live) -> "LastApplied":
        """Of a Secret it has no more than an annotation would: the values that are still there."""
        seen = found.seen(live)
        return cls(revealed(annotation.require(seen), seen), helm=found)

    @property
    def notes(self) -> tuple[str, ...]:
        if self.helm:
            release = self.helm.release
            trouble = [f"{release.trouble}, and its own writes since are no drift"]
            return f"what was last applied is {release.described}", *trouble * bool(release.trouble)
        if self.stand_in is None:
            return ()
        return (
            "it has no last-applied annotation; the fields that server-side manager "
            f"{self.stand_in} owns stand in for one",
        )


def apply_manager(live: Object, writer: str | None = None) -> Manager | None:
    """Finds the server-side manager that applied the object.

    A reader accepts Helm, or any sole one. A `writer` accepts only itself or kubectl, since it
    will remove that manager's fields, and a stranger's are not its to remove.
    """
    by_name = {m.name: m for m in managers_of(live) if m.is_server_side and not m.is_kubernetes}
    sole = list(by_name) if len(by_name) == 1 else []
    names = [writer, SERVER_SIDE_MANAGER] if writer else [SERVER_SIDE_MANAGER, _HELM, *sole]
    return next((by_name[name] for name in names if name in by_name), None)


def last_applied_of(live: Live, schema: Callable[[], Schema]) -> LastApplied | None:
    """Reads the last-applied configuration. The schema is asked for only for a stand-in."""
    if (config := annotation.read(live)) is not None:
        return LastApplied(revealed(config, live))
    manager = apply_manager(live) or lost_manager(live)
    return _stand_in(live, schema(), manager, None) if manager else None


def lost_manager(live: Object) -> Manager | None:
    """Stands for a server-side manager that has lost its last key of `data`, and so its entry.

    Whoever creates a Secret or ConfigMap in any other way owns its `type`, or `data` as such.
    """
    managers = managers_of(live) if Ref.of(live).group_kind in (SECRET, CONFIG_MAP) else []
    keys = [each.fields["f:data"] for each in managers if each.owns("data")]
    # An owner of the map and none of its keys is written without the dot.
    is_created = any("." in each or not each for each in keys)
    if not keys or is_created or any(m.is_server_side or m.owns("type") for m in managers):
        return None
    entry = {"manager": SERVER_SIDE_MANAGER, "operation": "Apply", "apiVersion": "v1"}
    return Manager(entry | {"fieldsType": "FieldsV1"})


def record_for(writer: str, live: Live, schema: Schema, *, server_side: bool) -> LastApplied | None:
    """Reads the last-applied configuration that an apply by this manager starts from.

    The apply removes what that has and the file lacks, so another object's annotation does not
    count, and neither does another server-side manager's.
    """
    is_second = server_side and not may_record(writer, live)
    config = None if is_second else annotation.read(live)
    if config is not None and annotation.describes(config, Ref.of(live)):
        return LastApplied(revealed(config, live))
    manager = apply_manager(live, writer)
    if manager is None or (is_second and manager.name != writer):
        return None
    return _stand_in(live, schema, manager, writer)


def _stand_in(live: Live, schema: Schema, manager: Manager, writer: str | None) -> LastApplied:
    ref = Ref.of(live)
    fields = _with_string_data(manager, live, writer) if secrets.is_secret(live) else manager.fields
    owned = owned_part(live, fields, schema) if fields else {}
    owned = with_metadata({"apiVersion": ref.api_version, "kind": ref.kind, **owned}, name=ref.name)
    return LastApplied(annotation.record(owned, ref.namespace), manager.name)


def _with_string_data(manager: Manager, secret: Live, writer: str | None) -> Object:
    """The manager's fields, with the keys it applied as `stringData` where they are stored.

    The server leaves such a key with its applier when somebody overwrites the value. A writer
    still has to remove it once it is dropped; to a reader, the new value is not what was applied.
    """
    others = [] if writer else [m for m in managers_of(secret) if not m.is_server_side]
    keys = {
        key: below
        for key, below in as_map(manager.fields.get("f:stringData")).items()
        if not any(dig(other.fields, "f:data", key) is not None for other in others)
    }
    if not keys:
        return manager.fields
    return {**manager.fields, "f:data": as_map(manager.fields.get("f:data")) | keys}
