"""The phases of an apply, in order: read, preflight, record the set, write, wait, prune."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from typing import TYPE_CHECKING

from kubectl_lastapplied.apply.order import FIRST_STAGE
from kubectl_lastapplied.apply.pruning import by_selector
from kubectl_lastapplied.apply.pruning.applyset import ApplySet
from kubectl_lastapplied.apply.pruning.common import Kind, kept_outcome, prune
from kubectl_lastapplied.apply.writing import Pass
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config.applyset_parent import Scope, check_no_move, set_of
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.model.ref import NAMESPACE, Key, Ref, kinds_defined_by
from kubectl_lastapplied.core.model.schema import UNKNOWN, Schema
from kubectl_lastapplied.core.outcome import Outcome, Outcomes, Result, digest_of
from kubectl_lastapplied.core.readiness.options import WaitOptions
from kubectl_lastapplied.targets.context import ObjectContext, attempt_each
from kubectl_lastapplied.targets.select import Selected, Target, ref_of, targets_of, with_live
from kubectl_lastapplied.write.options import DryRun, WriteOptions

if TYPE_CHECKING:
    from kubectl_lastapplied.apply.undo.rollback import Rollback


@frozen
class Phases:
    """Which phases a run has besides the write, as the flags ask."""

    prune: bool = False
    selector: str | None = None
    allowlist: list[Kind] = field(default_factory=list)
    applyset: Ref | None = None
    """The parent, without its namespace."""
    preflight: bool = False
    expected_digest: str | None = None
    is_plan: bool = False
    wait: WaitOptions | None = None
    rollback: "Rollback | None" = None


class Run:
    def __init__(
        self, session: Session, manifests: list[Manifest], chosen: list[Manifest], phases: Phases
    ) -> None:
        """Reads the objects. Of the manifests, those not `chosen` are only safe from the prune."""
        self._session = session
        self._manifests = manifests
        self._phases = phases
        self._set: ApplySet | None = None
        named = targets_of(session, chosen)
        if phases.applyset:
            self._set = ApplySet(session, phases.applyset._replace(namespace=session.namespace))
            named = [self._as_member(target, self._set) for target in named]
        self._targets = with_live(session, named)
        self._refs = [target.ref for target in self._targets]
        self._new_namespaces = {
            each.ref.name: index
            for index, each in enumerate(self._targets)
            if each.ref.group_kind == NAMESPACE and isinstance(each, Target) and each.live is None
        }

    def outcomes(self, options: WriteOptions) -> Outcomes:
        """Runs the phases. Outcomes come in input order, then those of pruned objects."""
        session, phases, expected, may_prune = self._session, self._phases, None, None
        for message in (
            phases.wait.warnings(self._refs, self._settled_schema) if phases.wait else ()
        ):
            session.listener.warn(message)
        self._check_no_move(options)
        if phases.expected_digest or (phases.preflight and not options.is_dry):
            trial, forecast = self._rehearse(options)
            failures = [outcome for outcome in forecast if outcome.error]
            yield from failures
            self._check_digest(forecast)
            if failures:
                session.listener.note("nothing was written, since not all would succeed")
                return
            if phases.expected_digest:
                expected = {
                    key: each
                    for key, each in trial.applied.items()
                    if each.before or not each.is_unchecked
                }
                may_prune = {each.ref.key for each in forecast if each.result is Result.PRUNED}
        if rollback := phases.rollback:
            options = rollback.arm(session, options, self._targets)
        writing = Pass(
            session,
            self._targets,
            options,
            is_forecast=phases.is_plan,
            expected=expected,
            stops_at_failure=rollback is not None,
        )
        has_failed = False
        for outcome in self._write(writing, options):
            has_failed |= outcome.error is not None
            yield outcome
        if phases.wait and not has_failed:
            from kubectl_lastapplied.apply.wait.release import await_release

            found = await_release(session, writing, self._refs, phases.wait, rollback)
            has_failed = any(each.error for each in found)
            yield from found
        if has_failed:
            self._note_unpruned(options)
        else:
            yield from self._prune(options, may_prune)

    def _check_no_move(self, options: WriteOptions) -> None:
        applyset = self._set
        if not (applyset and applyset.live) or self._session.namespace_is_explicit:
            return
        wanted = {ref.namespace for ref in self._refs}
        occupied = {
            each.ref.namespace
            for each in self._targets
            if isinstance(each, Target) and set_of(each.live) == applyset.id
        }
        if wanted - occupied - {""}:
            found = self._leftovers(options)
            pruned = {each.ref.namespace for each in found if isinstance(each, Target)}
            occupied |= {each.ref.namespace for each in found}
            check_no_move(applyset.parent, occupied, pruned, wanted)

    def _settled_schema(self, ref: Ref) -> Schema:
        """The kind's schema, unless it cannot be had or the input may change it."""
        if not any(
            (ref.api_version, ref.kind) in kinds_defined_by(m.value) for m in self._manifests
        ):
            with contextlib.suppress(Failure):
                discovery = self._session.discovery
                return self._session.schemas.of(discovery.for_kind(ref.api_version, ref.kind))
        return UNKNOWN

    def _as_member(self, target: Selected, applyset: ApplySet) -> Selected:
        if target.ref.key == applyset.parent.key:
            raise Failure(
                Code.APPLYSET,
                f"{target.ref.described} is the set's parent, and cannot be in its input",
            )
        return target if isinstance(target, Outcome) else replace(target, applyset=applyset.id)

    def _rehearse(self, options: WriteOptions) -> tuple[Pass, list[Outcome]]:
        """Makes the whole run as a dry run."""
        digest = self._phases.expected_digest
        dry = options if options.is_dry else replace(options, dry_run=DryRun.SERVER)
        trial = Pass(self._session, self._targets, dry, is_forecast=bool(digest))
        forecast = list(self._write(trial, dry))
        if not any(outcome.error for outcome in forecast):
            forecast += [each for each in self._prune(dry, None) if isinstance(each, Outcome)]
        return trial, forecast

    def _check_digest(self, forecast: list[Outcome]) -> None:
        digest = self._phases.expected_digest
        if digest and digest != (now := digest_of(forecast)):
            raise Failure(
                Code.PLAN_CHANGED,
                f"nothing was written: the plan's digest is now {now}, not {digest}; "
                "review the new plan with `kubectl lastapplied plan`",
            )

    def _write(self, writing: Pass, options: WriteOptions) -> Iterator[Outcome]:
        self._session.listener.expect(len(self._targets))
        waiting: dict[int, Outcome] = {}
        position = 0
        for index, outcome in self._record_and_write(writing, options):
            waiting[index] = outcome
            while position in waiting:
                yield waiting.pop(position)
                position += 1
        yield from (waiting[index] for index in sorted(waiting))
        if unapplied := len(self._targets) - position - len(waiting):
            self._session.listener.note(f"after that failure, {unapplied} more were not applied")

    def _record_and_write(
        self, writing: Pass, options: WriteOptions
    ) -> Iterator[tuple[int, Outcome]]:
        # The parent has to wait for its own Namespace, if the input brings that.
        place = self._set.parent.namespace if self._set else None
        home = [index for name, index in self._new_namespaces.items() if name == place]
        yield from writing.write(home)
        if self._set and not (home and options.is_dry):
            members = [each.ref for each in self._targets if isinstance(each, Target)]
            self._set.widen(Scope.of(members, self._set.parent), options)
        yield from writing.write(index for index in range(len(self._targets)) if index not in home)

    def _leftovers(self, options: WriteOptions) -> Sequence[Selected]:
        session, phases = self._session, self._phases
        if self._set:
            manager = options.on_server.manager
            return self._set.leftovers(self._refs, phases.allowlist, manager, self._new_namespaces)
        # An object that -l passed over is still in the input, whatever its live labels say.
        spared = {
            ref_of(session, manifest, namespaced=scope).key
            for manifest in self._manifests
            for scope in (True, False)
        }
        return by_selector.leftovers(session, phases.selector, phases.allowlist, self._refs, spared)

    def _note_unpruned(self, options: WriteOptions) -> None:
        if not self._phases.prune:
            return
        message = "nothing was pruned, because not every object was applied"
        message += " and ready" if self._phases.wait else ""
        if self._phases.is_plan:
            message = "nothing would be pruned, because not every object would be applied"
            with contextlib.suppress(Failure):
                doomed = [
                    t.ref.described for t in self._leftovers(options) if isinstance(t, Target)
                ]
                message += f"; after that, {', '.join(doomed)} would go" if doomed else ""
        self._session.listener.note(message)

    def _prune(self, options: WriteOptions, planned: set[Key] | None) -> Outcomes:
        """Everything is listed before anything is deleted. With `planned`, only those may go."""
        if not self._phases.prune:
            return
        session, staying = self._session, list(self._refs)

        def work(context: ObjectContext) -> Outcome:
            if planned is not None and context.target.ref.key not in planned:
                raise Failure(Code.PLAN_CHANGED, "not pruned: it was not in the plan; plan again")
            return kept_outcome(context, self._phases.allowlist, options) or prune(context, options)

        found = self._leftovers(options)
        # A Namespace or CRD goes after what it holds.
        for is_holder in (False, True):
            stage = [each for each in found if (each.ref.group_kind in FIRST_STAGE) is is_holder]
            pruned = attempt_each(
                session, stage, work, workers=session.concurrency, is_real=not options.is_dry
            )
            deleted = []
            for target, outcome in zip(stage, pruned, strict=True):
                if isinstance(target, Target) and outcome.result is Result.PRUNED:
                    deleted.append(target)
                else:
                    staying.append(outcome.ref)
                yield outcome
            if self._phases.wait and not options.is_dry:
                from kubectl_lastapplied.apply.wait.release import await_pruned

                yield from await_pruned(session, deleted, options.timeout)
        if self._set and not options.is_dry:
            self._set.narrow(Scope.of(staying, self._set.parent), options)
