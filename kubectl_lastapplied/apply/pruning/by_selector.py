"""--prune with -l or --all: applied objects of the usual kinds that the input no longer has."""

from kubectl_lastapplied.apply.pruning.common import Kind, holders_of, labelled, parse_kind
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.values import Live, dig
from kubectl_lastapplied.core.ownership.managers import annotation_keeper
from kubectl_lastapplied.targets.select import Target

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


def leftovers(
    session: Session,
    selector: str | None,
    allowed: list[Kind],
    applied: list[Ref],
    spared: set[Key],
) -> list[Target]:
    """Lists what the input no longer has, in the namespaces that it was applied to."""
    kinds = allowed or list(map(parse_kind, _DEFAULT_KINDS))
    # A kind that was applied and is not served has a CRD that this dry run did not create.
    unmade = {(ref.api_version, ref.kind) for ref in applied}.intersection(kinds)
    served = [kind for kind in kinds if kind not in unmade or session.serves(*kind)]
    resources = [session.discovery.for_kind(*kind) for kind in served]
    kept = spared | holders_of(session, applied)
    found = labelled(session, resources, {ref.namespace for ref in applied} - {""}, selector)
    return [each for each in found if each.ref.key not in kept and _was_applied(each.existing)]


def _was_applied(live: Live) -> bool:
    """An annotation that describes another object was copied, whoever did that."""
    if annotation.LAST_APPLIED not in annotation.annotations_of(live) or annotation_keeper(live):
        return False
    last_applied = annotation.read_if_sound(live)
    is_own = last_applied is None or annotation.is_own(last_applied, live)
    return is_own and not dig(live, "metadata", "deletionTimestamp")
