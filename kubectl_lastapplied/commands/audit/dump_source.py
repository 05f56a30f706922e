"""A dump as the source of an audit's objects. It says where it knows less than a server."""

from dataclasses import replace

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.commands.audit.options import AuditOptions
from kubectl_lastapplied.commands.audit.tally import Tally
from kubectl_lastapplied.core.audit import deprecations
from kubectl_lastapplied.core.audit.findings import CHECKS
from kubectl_lastapplied.core.audit.result import Audit, Unreadable
from kubectl_lastapplied.core.audit.scan import digest, type_of
from kubectl_lastapplied.core.audit.subject import Unanswerable
from kubectl_lastapplied.core.config.helm import HelmRelease
from kubectl_lastapplied.core.config.manifests import is_raw_dump
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import BUILT_IN_GROUPS, Ref, group_of
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Live, dig
from kubectl_lastapplied.core.ownership import replicas
from kubectl_lastapplied.local.sources import Inputs
from kubectl_lastapplied.targets.dump import Dump

_IN_PART = "ran only in part"
_OF_MANIFESTS = ("deprecated-api", "unserved-api")
_USE_MANAGERS = (
    *("drift", "scaled-field", "near-limit", "ambiguous-key", "mismatch", "missing"),
    *_OF_MANIFESTS,
)
_HINT = "dump with --show-managed-fields"
_ENVELOPE = {"apiVersion", "kind", "metadata"}
_EVENT = ("events.k8s.io", "Event")


def audit_dump(
    inputs: Inputs, connection: Connection, listener: Listener, options: AuditOptions, total: Audit
) -> None:
    """Audits the dump into `total`. Of the connection, only the names count."""
    scan = replace(options.scan(connection), namespace=connection.namespace or "", source="dump")
    dump, tally, failures = Dump(inputs, listener), Tally(scan), list[Failure]()
    source = DumpSource(dump, tally)
    inspector = options.inspector(source, connection, scan.context)
    tracked, manifests = set[str](), set[Ref]()
    # Whether each has surely lost its managedFields: an object created empty never has any.
    untracked: dict[Ref, bool] = {}
    try:
        for live in dump.select(options.query, connection.namespace):
            if isinstance(live, Failure):
                failures.append(live)
                continue
            ref, has_managers = Ref.of(live), dig(live, "metadata", "managedFields")
            is_manifest = not (has_managers or is_raw_dump(live))
            # Two API groups serve each Event, and Velero keeps a second copy of every object.
            once = ref._replace(api_version="v1") if ref.group_kind == _EVENT else ref
            is_ours = scan.shard.takes(scan.context, type_of(once.label), ref.namespace)
            if not is_ours or scan.settings.leaves_out(ref):
                continue
            # Two overlays may each have a manifest of one object, in different API versions.
            if not scan.see(once) and (not is_manifest or ref in manifests):
                continue
            manifests.update([ref] * is_manifest)
            inspected = inspector.inspect(live, ref, "" if has_managers else dump.file)
            tally.fail(ref, ref.described, *inspected.errors)
            tally.add(inspected)
            if inspected.origin == "manifest":
                cause = "on plain manifests, which have only their apiVersion to check"
                tally.gap("could not run", cause, *CHECKS.keys() - _OF_MANIFESTS)
            elif has_managers:
                tracked.add(ref.kind)
            else:
                untracked[ref] = inspected.origin == "applied" and bool(live.keys() - _ENVELOPE)
                if inspected.origin == "applied":
                    tally.gap(_IN_PART, "on objects without managedFields", *_USE_MANAGERS)
    finally:
        scan.seen -= {digest(ref.namespace, ref.label) for ref in untracked}
        kinds = {ref.kind for ref, is_sure in untracked.items() if is_sure or not tracked}
        checks = set(scan.settings.checks)
        if stripped := ", ".join(sorted(kinds - tracked)):
            tally.gap(_IN_PART, f"as managedFields are missing; {_HINT}", *_USE_MANAGERS)
            if "drift" in checks:
                problem = f"its {stripped} objects lack managedFields, which drift needs; {_HINT}"
                failures.append(Failure(Code.BAD_INPUT, problem))
        elif manifests and not (tracked or untracked or checks.intersection(_OF_MANIFESTS)):
            failures.append(Failure(Code.BAD_INPUT, "these checks need a dump, not manifests"))
        total.add(tally.so_far())
        total.unreadable += [Unreadable.of(scan.context, "dump", each) for each in failures]
    for note in scan.settings.drift_filter.notes(list(source.schemas)):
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
        if self._types.schema_of(api_version, kind)[1]:
            return True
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
            self._tally.gap(_IN_PART, _no_definition(api_version, kind), "drift")
        self.schemas.add(schema)
        return live, schema

    def scale_targets(self, namespace: str) -> replicas.ScaleTargets:
        if not self._dump.scale_targets:
            self._tally.gap(_IN_PART, "as the dump has no HorizontalPodAutoscaler", "scaled-field")
        return self._dump.scale_targets.get(namespace, {})

    def helm_release(self, key: tuple[str, str]) -> HelmRelease | Failure | None:
        return self._tally.of_helm(key, self._dump.helm_releases(key))

    def deprecation_warning(self, ref: Ref) -> str | None:
        if definition := self._types.custom.get(ref.group_kind):
            return deprecations.warning_for(definition, ref.api_version.rpartition("/")[2])
        if self._types.is_built_in(ref) or ref.group in BUILT_IN_GROUPS:
            return None
        raise Unanswerable(_no_definition(ref.api_version, ref.kind))


def _needs_server(api_version: str, kind: str) -> Unanswerable:
    return Unanswerable(
        f"on {kind} applied as {api_version}: the dump has another version, "
        "and only a server can say if it is served, or convert it"
    )


def _no_definition(api_version: str, kind: str) -> str:
    return f"on {kind} in {api_version}: the dump has no CRD for it, and no schema is built in"
