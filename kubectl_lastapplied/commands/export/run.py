"""The export of each object, and the dry run that shows what admission added."""

from collections.abc import Iterator
from functools import partial
from itertools import compress

from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import NAMESPACES, Session
from kubectl_lastapplied.commands.export.selection import Selection
from kubectl_lastapplied.commands.opening import open_input
from kubectl_lastapplied.commands.view import with_stored_comments
from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.config.labels import PART_OF
from kubectl_lastapplied.core.export.manifest import as_printed, export_of
from kubectl_lastapplied.core.export.namespace import binds_accounts_of, mentions, without_namespace
from kubectl_lastapplied.core.export.volumes import with_binding
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Code, Failure, UsageError
from kubectl_lastapplied.core.model.fields import value_at, with_value
from kubectl_lastapplied.core.model.paths import Path, listed, spell
from kubectl_lastapplied.core.model.ref import PERSISTENT_VOLUME, RBAC, Ref
from kubectl_lastapplied.core.model.values import MISSING, Config, Object, as_map, dig, omit, same
from kubectl_lastapplied.core.outcome import Outcome, Outcomes, Printout, Result
from kubectl_lastapplied.core.ownership.managers import managers_of
from kubectl_lastapplied.core.plan.options import DryRun, WriteOptions
from kubectl_lastapplied.engine.annotation import update
from kubectl_lastapplied.engine.backend import backend_for
from kubectl_lastapplied.targets.context import ObjectContext, attempt_each, autoscaler_of
from kubectl_lastapplied.targets.last_applied import other_version
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Selected


def export(
    connection: Connection,
    query: Query,
    listener: Listener,
    *,
    commented: bool,
    include_managed: bool,
    omit_namespace: bool,
) -> Outcomes:
    session, manifests = open_input(connection, query, listener)
    scope = Selection(session, query, include_managed=include_managed)
    targets = scope.targets(manifests)
    refs = [each.ref for each in targets]
    omitted = only_namespace(refs, session.namespace) if omit_namespace else None
    exported = 0
    for outcome in _export_each(session, targets, omitted, commented=commented):
        exported += outcome.error is None
        yield outcome
    if omitted or not (query.types or query.inputs or query.all_namespaces):
        for note in not_included(session, omitted or session.namespace, refs):
            listener.note(note)
    if not query.names and not query.inputs:
        listener.note(scope.summary(exported))


def _export_each(
    session: Session, targets: list[Selected], omitted: str | None, *, commented: bool
) -> Outcomes:
    """Threads only slow the sifting down, so they get just the objects that need a request."""
    volumes = {each.ref.name for each in targets if each.ref.group_kind == PERSISTENT_VOLUME}
    work = partial(_export, volumes=volumes, omitted=omitted, commented=commented)
    first = list(attempt_each(session, targets, partial(work, may_ask=False)))
    waits = [each.payload is None and each.error is None for each in first]
    rest = list(compress(targets, waits))
    later = attempt_each(session, rest, partial(work, may_ask=True), workers=session.concurrency)
    for outcome, is_waiting in zip(first, waits, strict=True):
        yield next(later) if is_waiting else outcome


def _export(
    context: ObjectContext,
    *,
    volumes: set[str],
    omitted: str | None,
    commented: bool,
    may_ask: bool,
) -> Outcome:
    """The outcome has no manifest if that takes a request, and we may not ask."""
    if secrets.is_secret(context.target.existing) and not context.session.listener.show_secrets:
        raise Failure(Code.SECRET_HIDDEN, "its manifest holds its values; add --show-secrets")
    if api_version := _authors_version(context):
        if not may_ask:
            return context.outcome(Result.UNCHANGED)
        context.switch_version(api_version)
    live, schema = context.target.existing, context.schema
    autoscaler = autoscaler_of(context, live)
    found = export_of(live, schema, is_autoscaled=bool(autoscaler))
    if found.in_doubt and not may_ask:
        return context.outcome(Result.UNCHANGED)
    manifest = as_printed(found, live, schema, _admitted(context, found.in_doubt))
    manifest = with_binding(manifest, live, volumes)
    if (volume := dig(live, "spec", "volumeName")) and "volumeName" not in manifest["spec"]:
        context.note(f"it would come back empty; to keep its data, export pv/{volume} with it")
    if autoscaler:
        context.note(
            f"spec.replicas is the live count, which {autoscaler} decides; once the file is "
            "recorded, run `kubectl lastapplied forget -f FILE --field spec.replicas --write-back`"
        )
    if found.placeholders:
        context.note(
            f"blank as in the annotation, though filled in since: {listed(found.placeholders)}; "
            "this plugin's apply keeps the live value, and kubectl's does not"
        )
    if omitted:
        manifest = without_namespace(manifest, omitted)
        if paths := mentions(manifest, omitted, schema):
            context.note(f"still mentions {omitted}: {', '.join(map(spell, paths))}")
        if volume and "volumeName" in manifest["spec"]:
            context.note(
                f"pv/{volume} is bound in {omitted}; for a new one, remove spec.volumeName"
            )
    text = with_stored_comments(context, live, Config(manifest)) if commented else None
    return context.outcome(Result.UNCHANGED, Printout(manifest, text))


def _authors_version(context: ObjectContext) -> str | None:
    """The API version that the object was written in, if that is another and still served."""
    live, ref = context.target.existing, context.target.ref
    if ref.api_version == "v1":  # The core group has no other.
        return None
    if last_applied := annotation.read_own(live):
        return other_version(context.session, last_applied, ref)
    managers = [each for each in managers_of(live) if not each.subresource]
    versions = {each.entry.get("apiVersion") for each in managers if not each.is_kubernetes}
    if len(versions) != 1:
        return None
    return other_version(context.session, Config({"apiVersion": versions.pop()}), ref)


def _admitted(context: ObjectContext, in_doubt: list[Path]) -> list[Path]:
    """Those of the ownerless fields that the server puts back when a dry run removes them."""
    if not in_doubt:
        return []
    schema, live = context.schema, context.target.existing

    def without_them(obj: Object) -> Object:
        for path in reversed(in_doubt):
            obj = with_value(obj, path, MISSING, schema)
        return obj

    try:
        backend = backend_for(context.session, WriteOptions(DryRun.SERVER, fallback=False))
        after = update(context, live, without_them, backend).after
    except Failure as error:
        context.note(
            f"kept {listed(in_doubt)}, which nobody owns: a dry run could not show whether "
            f"admission put it there ({error.code})"
        )
        return []
    return [p for p in in_doubt if same(value_at(after, p, schema), value_at(live, p, schema))]


_BINDINGS = Resource(f"{RBAC}/v1", "ClusterRoleBinding", "clusterrolebindings", False)


def only_namespace(refs: list[Ref], default: str) -> str:
    found = sorted({each.namespace for each in refs} - {""})
    if len(found) > 1:
        raise UsageError(f"--omit-namespace takes one namespace; these are in {', '.join(found)}")
    return found[0] if found else default


def not_included(session: Session, namespace: str, exported: list[Ref]) -> Iterator[str]:
    """Notes on the Namespace's labels and its ServiceAccounts' ClusterRoleBindings."""
    ref = NAMESPACES.ref("", namespace)
    try:
        live = None if ref in exported else session.api(NAMESPACES, ref, metadata_only=True).get()
        labels = omit(
            as_map(dig(live, "metadata", "labels")), "kubernetes.io/metadata.name", PART_OF
        )
        if pairs := [f"{key}={value}" for key, value in labels.items()]:
            yield f"not included: the labels of {ref.label}: {', '.join(pairs)}"
    except Failure as error:
        yield f"could not check the labels of {ref.label} ({error.code})"
    try:
        bindings = session.objects(_BINDINGS, "", quiet=True)
        refs = [Ref.of(each) for each in bindings if binds_accounts_of(each, namespace)]
        if names := ", ".join(each.name for each in refs if each not in exported):
            yield f"not included: ClusterRoleBindings of ServiceAccounts in {namespace}: {names}"
    except Failure as error:
        yield f"could not check for ClusterRoleBindings of its ServiceAccounts ({error.code})"
