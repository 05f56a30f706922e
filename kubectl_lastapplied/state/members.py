"""An ApplySet's members as they are now, beside what its revisions say they should be."""

from dataclasses import replace
from functools import cached_property, partial

from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import annotation, hooks, revisions, secrets
from kubectl_lastapplied.core.config.revisions import Revision
from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.merge.merge import managed_part
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.values import Config, Live, same
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.core.ownership.managers import SERVER_SIDE_MANAGER
from kubectl_lastapplied.core.plan.history import in_effect, is_as_applied, may_be_absent
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.targets.select import Selected, Target, ref_of, target_of, with_live


def _targets_of(applyset: ApplySet, revision: Revision) -> dict[Key, Target]:
    """A kind that is no longer served has no objects, so they count as deleted."""
    session, targets = applyset.session, {}
    for manifest in applyset.manifests(revision):
        target = target_of(session, manifest)
        if isinstance(target, Outcome):
            written = Ref.of(manifest.value)
            served = session.resource_of(written.group_kind)
            resource = served or Resource(written.api_version, written.kind, "", True)
            ref = ref_of(session, manifest, namespaced=resource.namespaced)
            target = Target(
                resource, resource.ref(ref.namespace, ref.name), manifest, is_served=bool(served)
            )
        targets[target.ref.key] = replace(target, applyset=applyset.id, is_named=False)
    return targets


def recorded_members(applyset: ApplySet) -> list[Target]:
    """Lists what a release has deployed, and no later attempt has dropped."""
    index = applyset.index
    if index.is_behind or not (index.current and index.last_good):
        return []
    proven = _targets_of(applyset, index.last_good)
    return [each for key, each in _targets_of(applyset, index.current).items() if key in proven]


class Members:
    def __init__(self, session: Session, applyset: ApplySet) -> None:
        applyset.require()
        self._session, self._set = session, applyset
        self._index = index = applyset.index
        self.revision = index.current
        known = [e for e in in_effect(index) if e == self.revision or applyset.readable(e)]
        self._applied = {each.number: _targets_of(applyset, each) for each in known}
        self._leftovers = {each.number: applyset.snapshot(each).leftovers for each in known}
        manager = (self.revision and self.revision.field_manager) or SERVER_SIDE_MANAGER
        members = applyset.members(applyset.contents, manager)
        current = None if index.is_behind else self.revision
        self._expected = self._applied[current.number] if current else {}
        self._keys = {each.ref.key for each in members}
        # In the revision's order, and in the API version that it has.
        found = self._expected | {e.ref.key: e for e in members if e.ref.key not in self._expected}
        self._now = with_live(session, list(found.values()))

    @property
    def selected(self) -> list[Selected]:
        """The members. One that has been deleted has its manifest, and no live object."""

        def is_selected(each: Target) -> bool:
            if each.live is None:
                return bool(each.manifest) and not may_be_absent(each.config)
            return each.ref.key in self._keys or not hooks.is_hook(each.live)

        return [
            replace(each, manifest=None, is_named=False, deployed=self._set.deployed(each.ref))
            if isinstance(each, Target) and each.live
            else each
            for each in self._now
            if isinstance(each, Outcome) or is_selected(each)
        ]

    def reason_not_to_create(self, ref: Ref, *, is_named: bool) -> str | None:
        """Says why a deleted member's manifest may not be what is meant to run."""
        revision = self.revision
        if (self.applied_since and not is_named) or revision is None:
            return self.applied_since
        # A run that failed may have stopped before this object, as after a failed migration.
        good = self._index.last_good
        proven = self._applied.get(good.number, {}).get(ref.key) if good else None
        if not (proven and same(proven.config, self._expected[ref.key].config)):
            return f"it is new or changed in revision {revision.number}, which did not succeed"
        return None

    @cached_property
    def unfinished(self) -> dict[Key, str]:
        """What the newest release has left undone, if it failed. Hooks count as the parent's."""
        revision, good, found = self.revision, self._index.last_good, {}
        if revision is None or revision.is_good or self._index.is_behind:
            return {}
        kept = self._leftovers.get(good.number, ()) if good else ()
        for each in self._now:
            key = each.ref.key
            if isinstance(each, Outcome) or not each.live or hooks.is_hook(each.live):
                continue
            if key not in self._expected and key not in kept:
                found[key] = f"revision {revision.number} has yet to prune it"
            elif key in self._expected and not self._has(each, self._expected[key].config):
                found[key] = f"revision {revision.number} has yet to be applied to it"
        due = (hooks.hook_of(each.config) for each in self._expected.values())
        if (event := self._set.state.unfinished) and any(h and h.runs_on(event) for h in due):
            found[self._set.parent.key] = (
                f"revision {revision.number} has not got through its hooks"
            )
        return found

    def _has(self, target: Target, config: Config) -> bool:
        live, schema = target.existing, partial(self._session.schemas.of, target.resource)
        # Without an annotation, and for a Secret's values, only the object itself can tell.
        if annotation.read_own(live) is None:
            found = Comparison(live, schema()).differences(
                managed_part(config, schema()), live, extras=False
            )
            return all(secrets.masked_paths(config) and each.path[0] == "data" for each in found)
        return is_as_applied(live, [config], schema) and not secrets.differing_keys(config, live)

    @cached_property
    def applied_since(self) -> str | None:
        """Says which members have been applied since the newest revision, if any have."""
        if not self._applied:
            return None
        number = self.revision.number if self.revision else max(self._applied)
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
        key, deployed = target.ref.key, self._set.deployed(target.ref)
        configs = [each[key].config for each in self._applied.values() if key in each]
        if any(map(hooks.is_create_only, configs)):
            return True
        if hooks.is_hook(live) or any(key in each for each in self._leftovers.values()):
            return True
        if is_as_applied(live, configs, lambda: self._session.schemas.of(target.resource)):
            return True
        return bool(
            deployed and revisions.hash_of(annotation.read_own(live) or {}) in deployed.attempted
        )
