"""What both ways of pruning share: listing by label, what must stay, and the delete."""

from typing import TypeAlias

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.model.errors import Code, Failure, UsageError
from kubectl_lastapplied.core.model.ref import DEFINITION, NAMESPACE, Key, Ref, group_of
from kubectl_lastapplied.core.outcome import Kept, Outcome, Result
from kubectl_lastapplied.core.plan.guards import Deletion, Dependents, Purpose, reason_to_keep
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.dependents import DECLARES_PVCS, owned_pvcs
from kubectl_lastapplied.targets.select import Target
from kubectl_lastapplied.write.delete import delete, uid_of
from kubectl_lastapplied.write.options import WriteOptions

# From this many namespaces, one list of the whole cluster is less work than one for each.
_CLUSTER_WIDE_FROM = 4

Kind: TypeAlias = tuple[str, str]
"""An apiVersion and a kind."""


def parse_kind(entry: str) -> Kind:
    parts = entry.split("/")
    if len(parts) != 3 or not all(parts[1:]):
        raise UsageError(
            f"--prune-allowlist {entry}: write GROUP/VERSION/KIND, like core/v1/Secret"
        )
    group, version, kind = parts
    return version if group in ("core", "") else f"{group}/{version}", kind


def labelled(
    session: Session, resources: list[Resource], namespaces: set[str], selector: str | None
) -> list[Target]:
    """Lists the metadata of these types in these namespaces: once a type, where rights allow."""

    def listed(place: tuple[Resource, str]) -> list[Target] | None:
        resource, namespace = place
        try:
            found = list(session.objects(*place, selector, metadata_only=True, quiet=True))
        except ApiError as error:
            if error.status == 403 and resource.namespaced and not namespace:
                return None
            raise
        targets = (Target(resource, Ref.of(live), live=live) for live in found)
        return [
            each for each in targets if each.ref.namespace in namespaces or not resource.namespaced
        ]

    is_wide = len(namespaces) >= _CLUSTER_WIDE_FROM
    wide = [(each, "") for each in resources if is_wide or not each.namespaced]
    found = dict(zip(wide, in_order(listed, wide, session.concurrency), strict=True))
    rest = [
        (resource, namespace)
        for resource in resources
        if found.get((resource, "")) is None
        for namespace in sorted(namespaces)
    ]
    lists = [*found.values(), *in_order(listed, rest, session.concurrency)]
    # Two API groups may serve one object.
    return list({uid_of(each.live): each for targets in lists for each in targets or ()}.values())


def holders_of(session: Session, refs: list[Ref]) -> set[Key]:
    """The Namespaces and CRDs whose deletion would take these objects with it."""
    served = [kind for kind in {(r.api_version, r.kind) for r in refs} if session.serves(*kind)]
    definitions = {(*DEFINITION, "", session.discovery.for_kind(*kind).name) for kind in served}
    return definitions | {(*NAMESPACE, "", ref.namespace) for ref in refs}


def deletion_for(allowed: list[Kind], options: WriteOptions) -> Deletion:
    kinds = {(group_of(api_version), kind) for api_version, kind in allowed}
    return Deletion(Purpose.PRUNE, kinds, options.cascade)


def kept_outcome(
    context: ObjectContext, allowed: list[Kind], options: WriteOptions
) -> Outcome | None:
    live = context.target.existing
    if context.target.ref.group_kind in DECLARES_PVCS:
        live = context.api.get(whole=True) or live
    pvcs = owned_pvcs(context.session, live)
    if reason := reason_to_keep(live, deletion_for(allowed, options), Dependents(pvcs)):
        context.note(f"kept, since {reason}")
        return context.outcome(Result.UNCHANGED, Kept())
    if pvcs and options.cascade != "orphan":
        context.note(f"its PersistentVolumeClaims go with it: {', '.join(pvcs)}")
    return None


def prune(context: ObjectContext, options: WriteOptions) -> Outcome:
    moved = delete(context, context.target.existing, options, pinned=False)
    if moved and moved.live:
        if not moved.may_be_ours:
            raise Failure(Code.CONFLICT, "not pruned: it was created anew after it was listed")
        context.note("a new object has since taken its name, and was left alone")
    return context.outcome(Result.PRUNED)
