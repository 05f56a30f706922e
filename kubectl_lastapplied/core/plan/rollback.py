"""Which parts of an old revision a rollback can apply, and which later objects it may delete."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.config.applyset_parent import set_of, without_membership
from kubectl_lastapplied.core.config.revisions import Snapshot
from kubectl_lastapplied.core.guard.model import Facts
from kubectl_lastapplied.core.merge.recreate import has_finished, has_succeeded, runs_to_completion
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import listed
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.values import Config, Live, Object, with_metadata
from kubectl_lastapplied.core.ownership.secret_record import revealed
from kubectl_lastapplied.core.plan.history import was_created_by
from kubectl_lastapplied.core.plan.step import Operation, Step, kept, leaving_set


def held_back(config: Config, live: Live | None, secrets_choice: str | None) -> Step | None:
    """Returns the step that leaves an object alone, if its old manifest is of no use.

    `secrets_choice` is `restore` or `keep`, for a Secret whose values have changed since.
    """
    if secrets.masked_paths(config):
        if live is None:
            raise Failure(
                Code.REVISION, "it is gone, and its values are not stored; create it first"
            )
        if secrets_choice == "restore":
            way_on = "give --secrets=keep, and apply its old file"
            raise Failure(Code.REVISION, f"the revision does not store its values; {way_on}")
        return kept(live, "left as it is, since the revision does not store its values")
    if live is None:
        return None
    if (keys := secrets.differing_keys(config, live)) and secrets_choice != "restore":
        if secrets_choice == "keep":
            return kept(live, f"left as it is, with its newer {listed(keys)}")
        raise Failure(
            Code.SECRET_DIFFERS,
            f"{listed(keys)} had another value in that revision; "
            "choose --secrets=restore or --secrets=keep",
        )
    if runs_to_completion(config) and has_finished(live) and not has_succeeded(live):
        return kept(live, "left as it is, since the old one would run again")
    return None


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


@dataclass(frozen=True)
class Origins:
    """What the revisions say about where a set's members have come from."""

    target: Snapshot
    later: Sequence[Snapshot | None]
    """The revisions after the target, newest first. None is one that cannot be read."""
    namespace: str

    @cached_property
    def copies(self) -> dict[Key, list[Object]]:
        """Each namespaced object's manifests in the later revisions."""
        found: dict[Key, list[Object]] = {}
        for manifest in (
            each for snapshot in self.later if snapshot for each in snapshot.manifests
        ):
            placed = with_metadata(manifest, namespace=Ref.of(manifest).namespace or self.namespace)
            found.setdefault(Ref.of(placed).key, []).append(placed)
        return found

    def pruning(self, step: Step) -> Step:
        """Lets a step delete its object only if a later revision has created it."""
        if not (step.live and step.destroys):
            return step
        key = Ref.of(step.live).key
        was_created = was_created_by(key, self.later)
        if was_created:
            return replace(step, facts=Facts(copies=self.copies.get(key, ())))
        if was_created is False:
            return leaving_set(step.live, "kept, since it was there before a later revision had it")
        if key in self.target.leftovers:
            return kept(step.live, "kept, as it was in that revision")
        return kept(step.live, "kept, since no later revision is known to have created it")
