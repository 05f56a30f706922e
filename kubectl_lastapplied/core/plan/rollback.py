"""What an old revision is not allowed to do, in a rollback or in the revert of a deleted member."""

from kubectl_lastapplied.core.config import annotation, hooks, secrets
from kubectl_lastapplied.core.config.applyset_parent import set_of, without_membership
from kubectl_lastapplied.core.diff.crds import is_narrowed
from kubectl_lastapplied.core.merge.recreate import has_finished, has_succeeded
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import with_value
from kubectl_lastapplied.core.model.paths import listed, spell
from kubectl_lastapplied.core.model.quantity import is_less
from kubectl_lastapplied.core.model.ref import CRD, JOB, PERSISTENT_VOLUME, POD, PVC, Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import Config, Live, Object, as_map, dig
from kubectl_lastapplied.core.ownership.replicas import REPLICAS
from kubectl_lastapplied.core.ownership.secret_record import revealed
from kubectl_lastapplied.core.plan.step import Operation, Step, kept

_STORAGE: tuple[str, ...] = ("spec", "resources", "requests", "storage")


def runs_to_completion(config: Object) -> bool:
    kind, policy = Ref.of(config).group_kind, dig(config, "spec", "restartPolicy")
    is_task = kind == JOB or (kind == POD and policy in ("Never", "OnFailure"))
    return is_task and not hooks.is_hook(config)


def held_back(config: Config, live: Live | None, secrets_choice: str | None) -> Step | None:
    """Returns the step that leaves an object alone, if its old manifest must not be applied.

    `secrets_choice` is `restore` or `keep`, for a Secret whose values have changed since.
    """
    if live is None:
        if secrets.masked_paths(config):
            raise Failure(
                Code.REVISION, "it is gone, and its values are not stored; create it first"
            )
        if runs_to_completion(config):
            return kept(None, "not created again, since it would run again")
        if Ref.of(config).group_kind in (PVC, PERSISTENT_VOLUME):
            return kept(None, "not created again, since it would come back without its data")
        return None
    if secrets.masked_paths(config):
        return kept(live, "left as it is, since the revision does not store its values")
    if (keys := secrets.differing_keys(config, live)) and secrets_choice != "restore":
        if secrets_choice == "keep":
            return kept(live, f"left as it is, with its newer {listed(keys)}")
        raise Failure(
            Code.SECRET_DIFFERS,
            f"{listed(keys)} had another value in that revision; "
            "choose --secrets=restore or --secrets=keep",
        )
    if Ref.of(config).group_kind == CRD and is_narrowed(live, config):
        return kept(live, "kept as it is, since its old schema would erase stored fields")
    return None


def unless_run_again(step: Step, config: Config) -> Step:
    """Leaves a Job alone that is not as it was, or has failed since."""
    live = step.live
    if not (live and runs_to_completion(config)):
        return step
    if (step.merge and step.merge.effects) or (has_finished(live) and not has_succeeded(live)):
        return kept(live, "left as it is, since the old one would run again")
    return step


def without_data_loss(config: Config, live: Live | None) -> tuple[Config, tuple[str, ...]]:
    """Keeps a PVC's size, and the replicas of a StatefulSet that deletes PVCs as it shrinks."""
    size, count = dig(live, *_STORAGE), dig(live, *REPLICAS)
    policy = dig(config, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
    recorded = annotation.read_own(live) if live and policy else None
    if recorded and all("replicas" not in as_map(each.get("spec")) for each in (config, recorded)):
        return config, ()  # The count is somebody else's, and the apply leaves it alone.
    if Ref.of(config).group_kind == PVC and is_less(dig(config, *_STORAGE), size):
        path, value, reason = _STORAGE, size, "a PersistentVolumeClaim cannot shrink"
    elif policy == "Delete" and is_less(as_map(config["spec"]).get("replicas", 1), count):
        path, value, reason = REPLICAS, count, "scaling down would delete PersistentVolumeClaims"
    else:
        return config, ()
    note = f"{spell(path)} stays at {value}, since {reason}"
    return Config(with_value(config, path, value, UNKNOWN)), (note,)


def as_left_by(step: Step, manifest: Object) -> Object | None:
    """Returns the manifest that the rollback's own revision has for this object."""
    if step.operation is not Operation.KEEP:
        return without_membership(step.merge.intent.config, manifest) if step.merge else manifest
    if step.live is None:
        return None if runs_to_completion(manifest) else manifest
    recorded = annotation.read_own(step.live)
    if recorded is None:
        return secrets.for_annotation(Config(manifest))
    recorded = revealed(recorded, step.live)
    return without_membership(recorded, manifest) if set_of(recorded) else recorded
