"""How to wait, as the flags ask."""

from collections.abc import Collection

from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.readiness.ready_when import ReadyWhen


@frozen
class WaitOptions:
    timeout: float = 300
    """For readiness. A delete has the timeout of the write options."""
    ready_when: tuple[ReadyWhen, ...] = ()

    def warnings(self, refs: Collection[Ref]) -> list[str]:
        """A misspelt kind would otherwise let a release pass untested."""
        idle = {each.kind for each in self.ready_when if not any(map(each.covers, refs))}
        return [f"--ready-when: the input has no object of kind {kind}" for kind in sorted(idle)]
