"""The plan of `forget --applyset`: members leave their set, and nothing else about them changes."""

from dataclasses import dataclass, replace

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config.applyset_parent import set_of
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.plan.step import Operation, Step, outside_set
from kubectl_lastapplied.plan.facts import FactFinder, Outlook
from kubectl_lastapplied.plan.goal import Goal, Situation
from kubectl_lastapplied.plan.model import DeleteSet, Op, Plan, Stage, planned
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.state.helm_records import kept_records, notes_on_records
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import each_once, not_found, select, with_live


@dataclass(frozen=True)
class Leave(Goal):
    set_id: str
    is_recorded: bool
    """The set's revision has it, whatever has become of the object."""

    def step(self, now: Situation) -> Step:
        if now.live and set_of(now.live) == self.set_id:
            return Step(Operation.UPDATE, now.live, outside_set(now.live))
        if not self.is_recorded:
            raise Failure(Code.APPLYSET, "it is no member of the set") if now.live else not_found()
        return Step(Operation.NONE, now.live)


class ForgetPlanner:
    def __init__(
        self, session: Session, parent: Ref, query: Query, manifests: list[Manifest]
    ) -> None:
        """A query for everything also removes the set itself."""
        self._session, self._query, self._manifests = session, query, manifests
        self._set = ApplySet(session, parent)
        self.applyset: ApplySet | None = self._set

    def plan(self) -> Plan:
        session, applyset, state = self._session, self._set, self._set.state
        applyset.require()
        if self._query.everything:
            targets = with_live(session, applyset.members(applyset.contents))
            recorded = {each.ref.key for each in targets}
        else:
            targets = each_once(select(session, self._query, self._manifests, metadata_only=False))
            refs = (each.ref for each in targets)
            recorded = {
                ref.key for ref in refs if ref.key in state.forgotten or applyset.deployed(ref)
            }
        finder = FactFinder(session, Outlook())
        tasks = [
            planned(finder, each, Leave(applyset.id, each.ref.key in recorded)) for each in targets
        ]
        if self._query.everything:
            ops: list[Op] = [DeleteSet(applyset.parent)]
            notes = notes_on_records(applyset, kept_records(applyset))
            return Plan(
                [Stage.of(tasks)], ops, notes=notes, state=state, final_state=state, needs_lock=True
            )
        # The parent hears of it first, so that no rollback takes back what a cut run has let go.
        leaving = {task.ref.key for task in tasks if task.step}
        state = replace(state, forgotten=tuple(sorted({*state.forgotten, *leaving})))
        return Plan([Stage.of(tasks)], state=state, final_state=state)
