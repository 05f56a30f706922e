"""An ApplySet's members as they are now, beside what its revisions say they should be."""

from dataclasses import replace
from functools import cached_property

from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.config.revisions import Revision
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.values import Live, same
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.core.ownership.managers import SERVER_SIDE_MANAGER
from kubectl_lastapplied.core.plan.history import in_effect, is_as_applied, may_be_absent
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.targets.select import Selected, Target, ref_of, target_of, with_live


class Members:
    def __init__(self, session: Session, applyset: ApplySet) -> None:
        applyset.require()
        self._session, self._set = session, applyset
        index = applyset.index
        self.revision = index.current
        self._snapshots = {each.number: applyset.snapshot(each) for each in in_effect(index)}
        self._applied = {each.number: self._targets_of(each) for each in in_effect(index)}
        manager = (self.revision and self.revision.field_manager) or SERVER_SIDE_MANAGER
        members = applyset.members(applyset.contents, manager)
        current = None if index.is_behind else self.revision
        self._expected = self._applied[current.number] if current else {}
        self._index = index
        self._keys = {each.ref.key for each in members}
        # In the revision's order, and in the API version that it has.
        found = self._expected | {e.ref.key: e for e in members if e.ref.key not in self._expected}
        self._now = with_live(session, list(found.values()))

    def _targets_of(self, revision: Revision) -> dict[Key, Target]:
        """A kind that is no longer served has no objects, so they count as deleted."""
        manifests = self._set.manifests(revision, self._snapshots[revision.number])
        targets = {}
        for manifest in manifests:
            target = target_of(self._session, manifest)
            if isinstance(target, Outcome):
                target = self._in_any_version(manifest)
            targets[target.ref.key] = replace(target, applyset=self._set.id, is_named=False)
        return targets

    def _in_any_version(self, manifest: Manifest) -> Target:
        written = Ref.of(manifest.value)
        served = self._session.resource_of(written.group_kind)
        resource = served or Resource(written.api_version, written.kind, "", True)
        ref = ref_of(self._session, manifest, namespaced=resource.namespaced)
        return Target(
            resource, resource.ref(ref.namespace, ref.name), manifest, None, is_served=bool(served)
        )

    @property
    def selected(self) -> list[Selected]:
        """The members. One that has been deleted has its manifest, and no live object."""

        def is_selected(each: Target) -> bool:
            if each.live is None:
                return bool(each.manifest) and not may_be_absent(each.config)
            return each.ref.key in self._keys or not hooks.is_hook(each.live)

        return [
            replace(each, manifest=None, is_named=False)
            if isinstance(each, Target) and each.live
            else each
            for each in self._now
            if isinstance(each, Outcome) or is_selected(each)
        ]

    def reason_not_to_create(self, ref: Ref) -> str | None:
        """Says why a deleted member's manifest may not be what is meant to run."""
        revision = self.revision
        if self.applied_since or revision is None:
            return self.applied_since
        # A run that failed may have stopped before this object, as after a failed migration.
        good = self._index.last_good
        proven = self._applied[good.number].get(ref.key) if good else None
        if not (proven and same(proven.config, self._expected[ref.key].config)):
            return f"it is new or changed in revision {revision.number}, which did not succeed"
        return None

    @cached_property
    def applied_since(self) -> str | None:
        """Says which members have been applied since the newest revision, if any have."""
        if not self._snapshots:
            return None
        number = self.revision.number if self.revision else max(self._snapshots)
        since = f"since revision {number}, something else was applied"
        if self._index.is_behind:
            return f"{since}, and could not be recorded"
        names = [
            each.ref.label
            for each in self._now
            if isinstance(each, Target) and each.live and not self._is_known(each, each.live)
        ]
        named = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
        return f"{since} to {named}" if names else None

    def _is_known(self, target: Target, live: Live) -> bool:
        key = target.ref.key
        configs = [each[key].config for each in self._applied.values() if key in each]
        if hooks.is_hook(live) or any(key in each.leftovers for each in self._snapshots.values()):
            return True
        return is_as_applied(live, configs, lambda: self._session.schemas.of(target.resource))
