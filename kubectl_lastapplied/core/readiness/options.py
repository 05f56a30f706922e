"""How to wait, as the flags ask."""

from collections.abc import Callable, Collection, Iterator

from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.model.paths import spell
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.readiness.ready_when import ReadyWhen


@frozen
class WaitOptions:
    timeout: float = 300
    """For readiness. A delete has the timeout of the write options."""
    ready_when: tuple[ReadyWhen, ...] = ()

    def warnings(self, refs: Collection[Ref], schema_of: Callable[[Ref], Schema]) -> Iterator[str]:
        """Names misspelt tests: a kind would pass untested, and a field wait out the timeout."""
        for test in self.ready_when:
            ref = next(filter(test.covers, refs), None)
            if ref is None:
                yield f"--ready-when: the input has no object of kind {test.kind}"
            elif schema_of(ref).lacks(test.path):
                yield f"--ready-when: {ref.kind} has no field {spell(test.path)}"
