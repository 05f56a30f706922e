"""What both ways of pruning share: listing by label, what must stay, and the delete."""

from typing import TypeAlias

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.merge.recreate import holds_data
from kubectl_lastapplied.core.model.errors import Code, Failure, UsageError
from kubectl_lastapplied.core.model.ref import DEFINITION, NAMESPACE, Key, Ref, group_of
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.targets.context import ObjectContext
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


def is_protected(ref: Ref, allowed: list[Kind]) -> bool:
    """Whether deleting it could destroy data, and its kind has not been named as allowed."""
    named = {(group_of(api_version), kind) for api_version, kind in allowed}
    return holds_data(ref) and ref.group_kind not in named


def protection_note(ref: Ref) -> str:
    kind = f"{'' if ref.group else 'core/'}{ref.api_version}/{ref.kind}"
    return f"kept, since it may hold data; --prune-allowlist {kind} deletes it"


def prune(context: ObjectContext, options: WriteOptions) -> Outcome:
    moved = delete(context, context.target.existing, options, pinned=False)
    if moved and moved.live:
        if not moved.may_be_ours:
            raise Failure(Code.CONFLICT, "not pruned: it was created anew after it was listed")
        context.note("a new object has since taken its name, and was left alone")
    return context.outcome(Result.PRUNED)
