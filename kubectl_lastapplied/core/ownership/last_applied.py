"""What was last applied to an object: its annotation or, failing that, what stands in for one."""

from collections.abc import Callable
from dataclasses import dataclass

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Object, with_metadata
from kubectl_lastapplied.core.ownership.managers import (
    SERVER_SIDE_MANAGER,
    Manager,
    managers_of,
    owned_part,
)


@dataclass(frozen=True)
class Baseline:
    config: Object
    stand_in: str | None = None
    """The server-side manager whose fields these are, if there is no annotation."""

    @property
    def notes(self) -> tuple[str, ...]:
        if self.stand_in is None:
            return ()
        return (
            "it has no last-applied annotation; the fields that server-side manager "
            f"{self.stand_in} owns stand in for one",
        )


def apply_manager(live: Object, writer: str | None = None) -> Manager | None:
    """The server-side manager that applied the object.

    A reader accepts any sole one. A `writer` accepts only itself or kubectl, since it will remove
    that manager's fields, and a stranger's are not its to remove.
    """
    by_name = {each.name: each for each in managers_of(live) if each.is_server_side}
    found = by_name.get(writer or SERVER_SIDE_MANAGER) or by_name.get(SERVER_SIDE_MANAGER)
    if found is None and writer is None and len(by_name) == 1:
        return next(iter(by_name.values()))
    return found


def baseline_of(
    live: Object, schema: Callable[[], Schema], writer: str | None = None
) -> Baseline | None:
    if (config := annotation.read(live)) is not None:
        return Baseline(config)
    manager = apply_manager(live, writer)
    if manager is None:
        return None
    ref = Ref.of(live)
    owned = owned_part(live, manager.fields, schema()) if manager.fields else {}
    owned = with_metadata({"apiVersion": ref.api_version, "kind": ref.kind, **owned}, name=ref.name)
    return Baseline(annotation.record(owned, ref.namespace), manager.name)
