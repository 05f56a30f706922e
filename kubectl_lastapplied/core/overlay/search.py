"""Finding the edit of a kustomization that changes one object as wanted, and nothing else.

What kustomize makes of an edit is never predicted. `edits` proposes one, kustomize renders it, and
it is kept if it changed only fields that were still to be changed.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from kubectl_lastapplied.core.model.errors import Code, Failure, InputError
from kubectl_lastapplied.core.model.paths import Path, listed
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Json, Object, same
from kubectl_lastapplied.core.overlay.edits import Edit, Edits, differences
from kubectl_lastapplied.core.overlay.kustomization import Kustomization, Texts, is_generated

Rendering = dict[Ref, Object]
_STEPS_PER_FIELD = 10


@dataclass(frozen=True)
class Goal:
    ref: Ref
    wanted: Object
    schema: Schema
    is_welcome: Callable[[Object, Object], bool]
    """Whether another object may change from the one value to the other."""


class Search:
    def __init__(
        self,
        kustomization: Kustomization,
        rendering: Rendering,
        render: Callable[[Texts], Rendering],
        goal: Goal,
    ) -> None:
        self._kustomization, self._render, self._goal = kustomization, render, goal
        self.rendering = rendering
        """What the edits so far give."""
        self._texts: Texts = {}
        self._tried: list[Texts] = []
        self._obstacle = ""

    def run(self) -> Texts:
        """Returns the new text of each file to change. Raises if no edit gives the object."""
        for _ in range(_STEPS_PER_FIELD * len(self._left(self.rendering))):
            if not self._left(self.rendering) or not any(map(self._keep, self._edits())):
                break
        if left := self._left(self.rendering):
            obstacle = self._obstacle or (
                "no patch can set it; look for labels, annotations, replacements or transformers "
                "that do"
            )
            raise Failure(
                Code.WRITE_BACK, f"change {listed(left)} in the overlay by hand: {obstacle}"
            )
        return self._texts

    def _left(self, rendering: Rendering) -> list[Path]:
        return differences(rendering[self._goal.ref], self._goal.wanted, self._goal.schema)

    def _edits(self) -> Iterator[Edit]:
        goal, kustomization = self._goal, self._kustomization.edited(self._texts)
        pair = [self.rendering[goal.ref], goal.wanted]
        # A reference that is written with the hash would not follow the generator's next change.
        names = {
            ref.name: kustomization.name_of(ref) for ref in self.rendering if is_generated(ref)
        }
        ways = [
            Edits(kustomization, goal.ref, old, new, goal.schema)
            for old, new in ([_renamed(pair, names), pair] if names else [pair])
        ]
        return itertools.chain(*map(Edits.where_it_is_set, ways), *map(Edits.in_patch_file, ways))

    def _keep(self, edit: Edit) -> bool:
        if edit.texts in self._tried:
            return False
        self._tried.append(edit.texts)
        texts = self._texts | edit.texts
        try:
            rendering = self._render(texts)
        except InputError:
            return False
        if not self._is_closer(rendering, edit):
            return False
        self._texts, self.rendering = texts, rendering
        return True

    def _is_closer(self, after: Rendering, edit: Edit) -> bool:
        before, goal = self.rendering, self._goal
        if goal.ref not in after and is_generated(goal.ref):
            self._obstacle = "a generator makes it, and would give it a new name"
        if before.keys() != after.keys():
            return False
        if (
            not differences(before[goal.ref], after[goal.ref], goal.schema)
            and not edit.may_show_nothing
        ):
            return False
        for ref, old in before.items():
            if (
                ref != goal.ref
                and not same(old, after[ref])
                and not goal.is_welcome(old, after[ref])
            ):
                self._obstacle = f"what sets it would change {ref.label} too"
                return False
        left = self._left(before)
        others = [p for p in self._left(after) if not any(p[: len(each)] == each for each in left)]
        if others and not self._obstacle:
            self._obstacle = f"kustomize would change {listed(others)} too"
        return not others


def _renamed(value: Json, names: dict[str, str]) -> Json:
    if isinstance(value, dict):
        return {key: _renamed(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [_renamed(item, names) for item in value]
    return names.get(value, value) if isinstance(value, str) else value
