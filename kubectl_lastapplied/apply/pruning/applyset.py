"""--applyset: keeping the parent's record, and finding the members that the input lacks."""

import contextlib
from collections.abc import Callable, Collection
from functools import partial

from kubectl_lastapplied.apply.pruning.common import Kind, deletion_for, holders_of, labelled
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.parameters import WriteParameters
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.applyset import PART_OF
from kubectl_lastapplied.core.config.applyset_parent import Scope, id_of, parent_with, scope_on
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import DEFINITION, GroupKind, Ref
from kubectl_lastapplied.core.model.values import Live, dig, with_metadata
from kubectl_lastapplied.core.outcome import Kept, Outcome, Result
from kubectl_lastapplied.core.ownership.managers import (
    SERVER_SIDE_MANAGER,
    Manager,
    is_controllers_copy,
    managers_of,
)
from kubectl_lastapplied.core.plan.guards import Dependents, reason_to_keep
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Selected, Target
from kubectl_lastapplied.write.options import DryRun, WriteOptions
from kubectl_lastapplied.write.sending import send
from kubectl_lastapplied.write.update import version_of

# kubectl's, so that it can go on with the same parent without a conflict.
_MANAGER = "kubectl-applyset"
_ATTEMPTS = 10


class ApplySet:
    def __init__(self, session: Session, parent: Ref) -> None:
        """Reads the parent, and refuses one that is not ours to use."""
        self._session = session
        self.parent = parent
        self.id = id_of(parent)
        resource = session.discovery.for_kind(parent.api_version, parent.kind)
        self._context = ObjectContext(session, Target(resource, parent))
        self.live = self._context.api.get()
        self.scope = scope_on(self.live)

    def widen(self, scope: Scope, options: WriteOptions) -> None:
        """Comes before a member's write, so that a run cut short at any point orphans nothing."""
        self._record(lambda now: now | scope, options)

    def narrow(self, scope: Scope, options: WriteOptions) -> None:
        """Comes after the last delete. What another run has added meanwhile stays."""
        searched = self.scope
        scope |= Scope(frozenset(filter(self._is_dormant, searched.kinds - scope.kinds)))
        if any(self._session.resource_of(kind) is None for kind in scope.kinds):
            scope |= Scope(namespaces=searched.namespaces)

        def narrowed(now: Scope) -> Scope:
            return scope | Scope(now.kinds - searched.kinds, now.namespaces - searched.namespaces)

        self._record(narrowed, options)

    def _is_dormant(self, kind: GroupKind) -> bool:
        """Whether its CRD serves no version for now, so that its members could not be listed."""
        definitions = self._session.resource_of(DEFINITION)
        if self._session.resource_of(kind) or not definitions:
            return False
        with contextlib.suppress(ApiError):
            for live in self._session.objects(definitions, ""):
                if (live["spec"]["group"], live["spec"]["names"]["kind"]) == kind:
                    self._session.listener.note(
                        f"no {kind[1]} was pruned, since {Ref.of(live).label} serves no version"
                    )
                    return True
        return False

    def _record(self, change: Callable[[Scope], Scope], options: WriteOptions) -> None:
        for _ in range(_ATTEMPTS):
            scope = change(self.scope)
            if (self.live and scope == self.scope) or options.dry_run is DryRun.CLIENT:
                return
            try:
                self._write(scope, options)
            except ApiError as error:
                if not error.has_status(409):
                    raise self._not_recorded(error) from None
                self.live = self._context.api.get()
                self.scope = scope_on(self.live)
            except Failure as error:
                raise self._not_recorded(error) from None
            else:
                return
        raise Failure(Code.CONFLICT, f"{self.parent.described} keeps changing; try again")

    def _write(self, scope: Scope, options: WriteOptions) -> None:
        body = parent_with(self.parent, self.live, scope)
        pinned = with_metadata(body, resourceVersion=version_of(self.live)) if self.live else body
        parameters = WriteParameters(_MANAGER, options.is_dry)
        request = partial(self._context.api.apply, pinned, parameters, force=True)
        receipt = send(self._context, options, self.live, body, request, is_shown=False)
        if not options.is_dry:
            self.live, self.scope = receipt.live, scope

    def _not_recorded(self, error: Failure) -> Failure:
        return Failure(error.code, f"the ApplySet {self.parent.described}: {error.message}")

    def members(
        self, scope: Scope, manager: str = SERVER_SIDE_MANAGER, unborn: Collection[str] = ()
    ) -> list[Target]:
        """Lists the members there, less the copies that inherited the label."""
        resources = filter(None, map(self._session.resource_of, sorted(scope.kinds)))
        namespaces = {self.parent.namespace, *scope.namespaces}.difference(unborn)
        found = labelled(self._session, list(resources), namespaces, f"{PART_OF}={self.id}")
        return [each for each in found if _is_member(each.existing, manager)]

    def leftovers(
        self, applied: list[Ref], allowed: list[Kind], manager: str, unborn: Collection[str]
    ) -> list[Selected]:
        """Returns each member that the input lacks: to prune, or as the outcome of keeping it.

        `unborn` are the namespaces that the run creates, which hold nothing else.
        """
        in_input = {ref.key for ref in (*applied, self.parent)}
        # A dry run has not widened the parent, and has to look where the real one would.
        members = self.members(self.scope | Scope.of(applied, self.parent), manager, unborn)
        found = [each for each in members if each.ref.key not in in_input]
        staying = [each.existing for each in members if found and each.ref.key in in_input]
        appliers = {manager, *(each.name for live in staying for each in _labellers(live))}
        deletion = deletion_for(allowed, WriteOptions())
        protected = [e.ref for e in found if reason_to_keep(e.existing, deletion, Dependents())]
        holders = holders_of(self._session, [*applied, *protected, self.parent]) if found else set()

        def judged(target: Target) -> Selected:
            if target.ref.key in holders:
                note = "kept, since objects that stay in the set need it"
            elif reason := reason_to_keep(target.existing, deletion, Dependents()):
                note = f"kept, since {reason}"
            elif stranger := _stranger(target.existing, appliers):
                note = (
                    f"kept, since {stranger} applied it and nothing else of the set; "
                    "if it is no copy, delete it yourself"
                )
            else:
                return target
            return Outcome(target.ref, Result.UNCHANGED, Kept(), notes=(note,))

        return list(map(judged, found))


def _labellers(live: Live) -> list[Manager]:
    return [each for each in managers_of(live) if each.owns("metadata", "labels", PART_OF)]


def _stranger(member: Live, appliers: set[str]) -> str | None:
    """The manager that labelled a member, if it may be a controller that copies server-side."""
    owners = _labellers(member)
    is_known = any(m.name in appliers or m.is_applier() or m.is_hand_tool for m in owners)
    return None if is_known or not owners or annotation.read_if_sound(member) else owners[0].name


def _is_member(live: Live, own_manager: str) -> bool:
    """Whether the object was put into the set, and did not inherit the label from one that was."""
    if dig(live, "metadata", "deletionTimestamp"):
        return False
    if last_applied := annotation.read_if_sound(live):
        return annotation.is_own(last_applied, live)
    owners = _labellers(live)
    if any(each.is_applier(own_manager) or each.is_hand_tool for each in owners):
        return True
    is_by_a_tool = all(each.is_server_side and not each.is_kubernetes for each in owners)
    return is_by_a_tool and not is_controllers_copy(live)
