"""The plan of `test`: the test hooks of a set's current revision, which it leaves as it is."""

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import hooks, revisions, secrets
from kubectl_lastapplied.core.config.applyset_parent import Contents
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.plan.history import as_applied_by
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.core.plan.order import Phase
from kubectl_lastapplied.plan.facts import FactFinder, Outlook
from kubectl_lastapplied.plan.model import ListKinds, Plan
from kubectl_lastapplied.plan.release import check_hook_names, running, stored_hooks
from kubectl_lastapplied.state.applyset import ApplySet


class ChartTestPlanner:
    def __init__(self, session: Session, parent: Ref, options: RunOptions) -> None:
        self._session, self._options, self._set = session, options, ApplySet(session, parent)
        self.applyset: ApplySet | None = self._set

    def plan(self) -> Plan:
        applyset, parent = self._set, self._set.parent
        applyset.require()
        if applyset.index.is_behind or not (current := applyset.index.current):
            cause = "no revision says what is deployed; apply the input again with a history"
            raise Failure(Code.REVISION, cause)
        manifests = applyset.manifests(current)
        tests = [m for m in manifests if (h := hooks.hook_of(m.value)) and h.runs_on("test")]
        names = {Ref.of(each.value).label for each in tests}
        check_hook_names((e for e in manifests if Ref.of(e.value).label in names), parent.namespace)
        staying = {
            revisions.key_of(each.value, parent.namespace): each.value
            for each in manifests
            if not hooks.is_hook(each.value) or secrets.is_secret(each.value)
        }
        finder = FactFinder(self._session, Outlook(staying))
        write = as_applied_by(current, self._options.write)
        tasks = stored_hooks(finder, applyset, tests, write)
        listing = [ListKinds(Contents.of((task.ref for task in tasks), parent))] if tasks else []
        return Plan(
            [*listing, *running(tasks, Phase.PRE, "test")],
            outlook=finder.outlook,
            notes=[] if tasks else [f"revision {current.number} has no tests"],
            state=applyset.state,
            final_state=applyset.state,
        )
