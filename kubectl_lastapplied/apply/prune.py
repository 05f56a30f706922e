"""--prune: deleting applied objects that the input no longer has."""

from dataclasses import dataclass

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.model.errors import Code, Failure, UsageError
from kubectl_lastapplied.core.model.ref import DEFINITION, NAMESPACE, Ref, group_of
from kubectl_lastapplied.core.model.values import Live, dig
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Target
from kubectl_lastapplied.write.delete import delete, uid_of
from kubectl_lastapplied.write.options import WriteOptions

# kubectl's list, less Namespace, PersistentVolume and PersistentVolumeClaim.
_DEFAULT_KINDS = (
    "core/v1/ConfigMap",
    "core/v1/Endpoints",
    "core/v1/Pod",
    "core/v1/ReplicationController",
    "core/v1/Secret",
    "core/v1/Service",
    "batch/v1/Job",
    "batch/v1/CronJob",
    "networking.k8s.io/v1/Ingress",
    "apps/v1/DaemonSet",
    "apps/v1/Deployment",
    "apps/v1/ReplicaSet",
    "apps/v1/StatefulSet",
)


def _kind_of(entry: str) -> tuple[str, str]:
    parts = entry.split("/")
    if len(parts) != 3 or not all(parts[1:]):
        raise UsageError(
            f"--prune-allowlist {entry}: write GROUP/VERSION/KIND, like core/v1/Secret"
        )
    group, version, kind = parts
    return version if group in ("core", "") else f"{group}/{version}", kind


@dataclass(frozen=True)
class Pruning:
    selector: str | None
    kinds: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, selector: str | None, allowlist: list[str]) -> "Pruning":
        return cls(selector, tuple(map(_kind_of, allowlist or _DEFAULT_KINDS)))

    def find(self, session: Session, applied: list[Ref], spared: list[Ref]) -> list[Target]:
        """Lists what the input no longer has, in the namespaces that it was applied to."""
        namespaces = sorted({ref.namespace for ref in applied} - {""})
        kept = {ref.key for ref in (*applied, *spared)} | _holders_of(session, applied)
        # A kind that was applied and is not served has a CRD that this dry run did not create.
        unmade = {(r.api_version, r.kind) for r in applied}.intersection(self.kinds)
        kinds = [kind for kind in self.kinds if kind not in unmade or session.serves(*kind)]
        places = [
            (resource, namespace)
            for resource in (session.discovery.for_kind(*kind) for kind in kinds)
            for namespace in (namespaces if resource.namespaced else [""])
        ]

        def leftovers(place: tuple[Resource, str]) -> list[Target]:
            found = session.objects(*place, self.selector, metadata_only=True, quiet=True)
            return [
                Target(place[0], Ref.of(live), live=live)
                for live in found
                if Ref.of(live).key not in kept and _was_applied(live)
            ]

        found = in_order(leftovers, places, session.concurrency)
        return list({uid_of(target.live): target for each in found for target in each}.values())


def _holders_of(session: Session, applied: list[Ref]) -> set[tuple[str, str, str, str]]:
    """The Namespaces and CRDs whose deletion would take applied objects with it."""
    served = [kind for kind in {(r.api_version, r.kind) for r in applied} if session.serves(*kind)]
    resources = (session.discovery.for_kind(*kind) for kind in served)
    definitions = {(*DEFINITION, "", f"{r.plural}.{group_of(r.api_version)}") for r in resources}
    return definitions | {(*NAMESPACE, "", ref.namespace) for ref in applied}


def _was_applied(live: Live) -> bool:
    """An annotation that describes another object was copied, whoever did that."""
    if annotation.LAST_APPLIED not in annotation.annotations_of(live):
        return False
    last_applied = annotation.read_if_sound(live)
    is_own = last_applied is None or annotation.describes(last_applied, Ref.of(live))
    return is_own and not dig(live, "metadata", "deletionTimestamp")


def prune(context: ObjectContext, options: WriteOptions) -> Outcome:
    moved = delete(context, context.target.existing, options, pinned=False)
    if moved and moved.live:
        if not moved.may_be_ours:
            raise Failure(Code.CONFLICT, "not pruned: it was created anew after it was listed")
        context.note("a new object has since taken its name, and was left alone")
    return context.outcome(Result.PRUNED)
