"""The plan of `adopt`: a Helm release becomes an ApplySet, and no object's content changes.

The records are copied first and deleted last, the deployed one after the others. So a run that was
cut off finds what it needs, and the release's values are never only in memory.
"""

from collections import Counter
from dataclasses import dataclass, replace

from kubectl_lastapplied.cluster.session import SECRETS, Session
from kubectl_lastapplied.core.config import annotation, helm, hooks
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED
from kubectl_lastapplied.core.config.applyset_parent import set_of
from kubectl_lastapplied.core.config.labels import PART_OF
from kubectl_lastapplied.core.config.release_state import ReleaseState
from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.diff.drift import with_live_values
from kubectl_lastapplied.core.merge.merge import managed_part
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import (
    Live,
    Object,
    as_map,
    dig,
    omit,
    same,
    with_metadata,
)
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.core.ownership.helm import helms_managers, taken_from_helm
from kubectl_lastapplied.core.ownership.managers import managers_of
from kubectl_lastapplied.core.ownership.secret_record import with_record
from kubectl_lastapplied.core.plan.hooks import Candidate, hash_of
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions, WriteOptions
from kubectl_lastapplied.core.plan.step import Operation, Step, kept
from kubectl_lastapplied.plan.facts import FactFinder, Outlook
from kubectl_lastapplied.plan.goal import Goal, Remove, Situation
from kubectl_lastapplied.plan.membership import named_by
from kubectl_lastapplied.plan.model import Plan, Role, Stage, Task, planned
from kubectl_lastapplied.plan.records import SetRecord
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.state.helm_records import kept_records, notes_on_records
from kubectl_lastapplied.targets.select import Target, each_once, not_found, targets_of, with_live

_FLUX = "helm.toolkit.fluxcd.io/name"


@dataclass(frozen=True)
class Adopt(Goal):
    options: WriteOptions

    def step(self, now: Situation) -> Step:
        live, config, schema = now.live, now.context.target.config, now.context.schema
        if hooks.is_hook(config) and not (live and helms_managers(live)):
            return Step(Operation.NONE, live)
        if live is None:
            return kept(None, "it is gone; `revert --applyset` creates it again")
        # A hook may be as an earlier revision rendered it, with another password for example.
        stale = hooks.is_hook(config) and list(
            Comparison(live, schema).differences(managed_part(config, schema), live, extras=False)
        )
        config = with_live_values(config, stale, schema) if stale else config
        labels = as_map(dig(live, "metadata", "labels")) | {PART_OF: set_of(config)}
        annotations = omit(annotation.annotations_of(live), *helm.MARKS)
        manager = self.options.client_side.manager

        def as_member(obj: Live) -> Live:
            return Live(with_metadata(obj, labels=labels, annotations=annotations))

        ours = as_member(taken_from_helm(live, manager))
        wanted = with_record(ours, config, ours, manager)
        wanted, notes = annotation.as_revised(wanted) if stale else wanted, tuple[str, ...]()
        if not annotation.fits(wanted):
            notes = ("too large for the annotation, so `revert` needs its file for old values",)
            ours = as_member(taken_from_helm(live, self.options.on_server.manager, config, schema))
            wanted = annotation.with_annotation(ours, LAST_APPLIED, None)
        return Step(Operation.NONE if same(wanted, live) else Operation.UPDATE, live, wanted, notes)


@dataclass(frozen=True)
class _Keep(Goal):
    copy: Object

    def step(self, now: Situation) -> Step:
        if now.live and not same(now.live.get("data"), self.copy["data"]):
            raise Failure(Code.CONFLICT, "it is there already, with other content")
        return Step(Operation.NONE if now.live else Operation.CREATE, now.live, self.copy)


class AdoptPlanner:
    def __init__(self, session: Session, name: str, parent: Ref, options: RunOptions) -> None:
        self._session, self._name, self._options = session, name, options
        session.allows_other_namespaces = True
        release = helm.release_in(name, self._records())
        manifests = [*release.manifests, *release.hooks] if release else []
        taken = named_by(manifests, parent, session)
        self._set = ApplySet(session, parent, taken)
        self.applyset: ApplySet | None = self._set

    def _records(self) -> list[Live]:
        session, selector = self._session, f"owner=helm,name={self._name}"
        found = session.secrets(session.namespace, selector, metadata_only=False)
        return sorted(filter(helm.is_record, found), key=helm.number_of)

    def plan(self) -> Plan:
        session, applyset, records = self._session, self._set, self._records()
        copies = [helm.kept_copy(each, applyset.id) for each in records]
        how = ApplyOptions(prune=True, change_cause=f"adopted from the Helm release {self._name}")
        record, state = SetRecord(applyset, how, self._options), applyset.state
        is_ours = all(each.cause == how.change_cause for each in applyset.index.revisions)
        # Those from before the parent are an earlier adoption's.
        since = dig(applyset.live, "metadata", "creationTimestamp")
        earlier = kept_records(applyset, self._name) if since else []
        earlier = [each for each in earlier if each["metadata"]["creationTimestamp"] >= since]
        if not records and earlier and (record.is_installed or not is_ours):
            notes = ["the release has been adopted already", *notes_on_records(applyset, earlier)]
            return Plan([], notes=notes, state=state, final_state=state)
        if records and (record.is_installed or state.digest or not is_ours):
            cause = f"the ApplySet {applyset.name} exists already; name another with --applyset"
            raise Failure(Code.APPLYSET, cause)
        release = helm.release_in(self._name, records or earlier)
        if release is None:
            cause = f"there is no Helm release {self._name} in {session.namespace}"
            raise Failure(Code.NOT_FOUND, cause)
        if release.trouble:
            raise Failure(
                Code.CONFLICT, f"{release.trouble}; finish it or roll it back with Helm first"
            )
        manifests, finder = [*release.manifests, *release.hooks], FactFinder(session, Outlook())
        targets, goal = self._targets(release), Adopt(self._options.write)
        tasks = [planned(finder, each, goal) for each in each_once(targets)]
        keeping = [self._aside(each, _Keep(each), "Helm's record is not kept") for each in copies]
        last = sorted(records, key=lambda each: helm.label_of(each, "status") == "deployed")
        hiding = [self._aside(each, Remove(each), "Helm still sees the release") for each in last]
        names = Counter(each.ref.key for each in targets)
        hashes = {
            Candidate(e.ref, e.config, None, hook, False, names[e.ref.key] > 1).name: hash_of(
                e.config
            )
            for e in targets
            if (hook := hooks.hook_of(e.config)) and hook.runs_on("install", "upgrade")
        }
        plan = Plan(
            [Stage.of(keeping), Stage.of(tasks)],
            [Stage.of([each]) for each in hiding],
            notes=notes_on_records(applyset, copies or earlier),
            state=state,
            final_state=ReleaseState(hooks=hashes),
        )
        return record.added_to(
            plan, [each.value for each in manifests], prunes=False, restores=None
        )

    def _aside(self, secret: Object, goal: Goal, hint: str) -> Task:
        [target] = with_live(self._session, [Target(SECRETS, Ref.of(secret))])
        return Task(target, goal, role=Role.BOOKKEEPING, hint=hint)

    def _targets(self, release: helm.HelmRelease) -> list[Target]:
        """Reads the objects, and refuses the release if one of them is somebody else's."""
        session, found = self._session, []
        # A hook may share its name with an object, which then counts.
        named = targets_of(session, [*release.hooks, *release.manifests], keeps_twins=True)
        for each in with_live(session, named):
            if isinstance(each, Outcome):
                error = each.error or not_found()
                raise Failure(error.code, f"{each.ref.described}: {error.message}")
            live, cause = as_map(each.live), None
            if _FLUX in as_map(dig(live, "metadata", "labels")) or "helm-controller" in (
                m.name for m in managers_of(live)
            ):
                cause = "is managed by Flux, which would install it again"
            elif set_of(live) not in (None, self._set.id):
                cause = "is a member of another ApplySet"
            elif helm.release_named_by(live) not in (None, (release.namespace, release.name)):
                cause = "belongs to another Helm release"
            if cause:
                raise Failure(Code.APPLYSET, f"nothing was written: {each.ref.described} {cause}")
            found.append(replace(each, applyset=self._set.id))
        return found
