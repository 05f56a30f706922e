"""A dump as the source of an audit's objects. It says where it knows less than a server."""

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.commands.audit.options import AuditOptions
from kubectl_lastapplied.commands.audit.tally import Tally
from kubectl_lastapplied.core.audit import deprecations
from kubectl_lastapplied.core.audit.result import Audit, Unreadable
from kubectl_lastapplied.core.audit.scope import Scan, type_of
from kubectl_lastapplied.core.audit.subject import Unanswerable
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref, group_of
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Live, dig
from kubectl_lastapplied.core.ownership import replicas
from kubectl_lastapplied.local.sources import Inputs
from kubectl_lastapplied.targets.dump import Dump

_LESS = "ran with less"
_USE_OWNERS = ("drift", "scaled-field", "deprecated-api", "near-limit", "ambiguous-key", "mismatch")
_EVENT = ("events.k8s.io", "Event")


def audit_dump(
    inputs: Inputs, connection: Connection, listener: Listener, options: AuditOptions, total: Audit
) -> None:
    """Audits the dump into `total`. Of the connection, only the names count."""
    scan = Scan(connection.context or "", options.scope, options.shard, connection.namespace or "")
    dump, tally, failures = Dump(inputs, listener), Tally(scan), list[Failure]()
    source = DumpSource(dump, tally)
    inspector = options.inspector(source, connection, scan.context)
    has_owners, lacks_owners = False, False
    try:
        for live in dump.select(options.query, connection.namespace):
            if isinstance(live, Failure):
                failures.append(live)
                continue
            ref = Ref.of(live)
            # Two API groups serve each Event, and Velero keeps a second copy of every object.
            once = ref._replace(api_version="v1") if ref.group_kind == _EVENT else ref
            is_ours = scan.shard.takes(scan.context, type_of(once.label), ref.namespace)
            if not is_ours or scan.scope.leaves_out(ref) or not scan.see(once):
                continue
            inspected = inspector.inspect(live, ref)
            tally.fail(ref, ref.described, *inspected.errors)
            tally.add(inspected)
            is_owned = bool(dig(live, "metadata", "managedFields"))
            has_owners |= is_owned
            lacks_owners |= not is_owned and inspected.origin == "applied"
    finally:
        if scan.seen and not has_owners:
            cause = "as managedFields are missing; dump with --show-managed-fields"
            tally.gap(_LESS, cause, *_USE_OWNERS)
            tally.gap("could not run", cause, "missing")
        elif lacks_owners:
            # The dump may be whole: the server never tracks an object that was created empty.
            cause = "on objects without managedFields, in the dump or in the cluster too"
            tally.gap(_LESS, cause, *_USE_OWNERS, "missing")
        total.add(tally.so_far())
        total.unreadable += [Unreadable.of(scan.context, "dump", each) for each in failures]
    for note in options.drift_filter.notes(list(source.schemas)):
        listener.note(note)


class DumpSource:
    def __init__(self, dump: Dump, tally: Tally) -> None:
        self._dump = dump
        self._types = dump.types
        self._tally = tally
        self.schemas: set[Schema] = set()

    def serves(self, api_version: str, kind: str) -> bool:
        if (group_of(api_version), kind) in self._types.custom:
            return bool(self._types.version(api_version, kind).get("served"))
        raise _needs_server(api_version, kind)

    def in_version(self, live: Live, api_version: str) -> tuple[Live, Schema]:
        kind = live["kind"]
        if api_version != live["apiVersion"]:
            definition = self._types.custom.get((group_of(api_version), kind))
            if not definition or dig(definition, "spec", "conversion", "strategy") == "Webhook":
                raise _needs_server(api_version, kind)
            live = Live({**live, "apiVersion": api_version})
        schema, is_exact = self._types.schema_of(api_version, kind)
        if not is_exact:
            self._tally.gap(_LESS, _no_definition(api_version, kind), "drift")
        self.schemas.add(schema)
        return live, schema

    def scale_targets(self, namespace: str) -> replicas.ScaleTargets:
        if not self._dump.scale_targets:
            self._tally.gap(_LESS, "as the dump has no HorizontalPodAutoscaler", "scaled-field")
        return self._dump.scale_targets.get(namespace, {})

    def deprecation_warning(self, ref: Ref) -> str | None:
        if definition := self._types.custom.get(ref.group_kind):
            return deprecations.warning_for(definition, ref.api_version.rpartition("/")[2])
        if self._types.is_built_in(ref):
            return None
        raise Unanswerable(_no_definition(ref.api_version, ref.kind))


def _needs_server(api_version: str, kind: str) -> Unanswerable:
    return Unanswerable(
        f"on {kind} applied as {api_version}: the dump has another version, "
        "and only a server can say if it is served, or convert it"
    )


def _no_definition(api_version: str, kind: str) -> str:
    return f"on {kind} in {api_version}: the dump has no CRD for it, and no schema is built in"
