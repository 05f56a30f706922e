"""What a dry run has not really written, and so which objects the server cannot judge yet."""

from collections.abc import Iterator

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.merge.recreate import binds
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import (
    CRD,
    NAMESPACE,
    RBAC,
    GroupKind,
    Key,
    Ref,
    group_of,
    kinds_defined_by,
)
from kubectl_lastapplied.core.model.server_messages import LACKS_A_RIGHT, LIMITS, POD_SECURITY
from kubectl_lastapplied.core.model.values import as_list, as_map, dig
from kubectl_lastapplied.engine.step import Done
from kubectl_lastapplied.targets.select import Target

_NAMED_BY_PODS = {
    "serviceAccountName": ("", "ServiceAccount"),
    "serviceAccount": ("", "ServiceAccount"),
    "priorityClassName": ("scheduling.k8s.io", "PriorityClass"),
    "runtimeClassName": ("node.k8s.io", "RuntimeClass"),
}
_WATCHED_GROUPS = (RBAC, CRD[0])
_WATCHED_KINDS = (NAMESPACE, *LIMITS, *_NAMED_BY_PODS.values())


class Unwritten:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._changed: dict[Key, Done] = {}
        self._redefined: set[GroupKind] = set()

    def add(self, ref: Ref, applied: Done) -> None:
        is_watched = ref.group in _WATCHED_GROUPS or ref.group_kind in _WATCHED_KINDS
        merge = applied.step.merge if is_watched else None
        if not merge or not (applied.before is None or merge.effects):
            return
        self._changed[ref.key] = applied
        if applied.before is None or any(row.path[0] == "spec" for row in merge.effects):
            kinds = kinds_defined_by(applied.after)
            self._redefined.update((group_of(api_version), kind) for api_version, kind in kinds)

    def redefines(self, ref: Ref) -> bool:
        return ref.group_kind in self._redefined

    def behind(self, error: Failure, target: Target) -> str | None:
        """Names the kind of what this run has yet to write, if that may explain the refusal."""
        ref, is_refusal = target.ref, isinstance(error, ApiError)
        if self.redefines(ref) and (is_refusal or error.code in (Code.INVALID, Code.NO_SCHEMA)):
            return "CRD"
        if not isinstance(error, ApiError) or error.status not in (403, 404):
            return None
        namespace = self._changed.get((*NAMESPACE, "", ref.namespace))
        if namespace and (namespace.before is None or POD_SECURITY.search(error.message)):
            return "Namespace"
        for group, limit, place, _ in list(self._changed):
            words = LIMITS.get((group, limit))
            if words and place == ref.namespace and words.search(error.message):
                return limit
        for kind, name in _needs(target) if target.manifest else ():
            if any((*kind, place, name) in self._changed for place in (ref.namespace, "")):
                return kind[1]
        return "role" if LACKS_A_RIGHT.search(error.message) and self._may_grant(target) else None

    def _may_grant(self, target: Target) -> bool:
        """Whether a role or binding in this run may give the user the right that they lack."""
        for (group, _, namespace, _), applied in list(self._changed.items()):
            if group != RBAC or namespace not in ("", target.ref.namespace):
                continue
            rules = as_list(applied.after.get("rules")) if applied.before else []
            named = {each for rule in rules for each in as_list(rule.get("resources"))}
            if named & {"*", target.resource.plural}:
                return True
            if "subjects" in applied.after and binds(applied.after, self._session.who_am_i()):
                return True
        return False


def _needs(target: Target) -> Iterator[tuple[GroupKind, str]]:
    """What admission looks up for this object."""
    config = target.config
    if role := as_map(config.get("roleRef")):
        yield (RBAC, str(role.get("kind"))), str(role.get("name"))
    if target.ref.group_kind == ("", "Pod"):
        for field, kind in _NAMED_BY_PODS.items():
            yield kind, str(dig(config, "spec", field) or "default")
