"""The step that puts an object's drifted fields back as they were last applied."""

from collections.abc import Sequence
from dataclasses import dataclass

from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.diff.exact import Change, is_order
from kubectl_lastapplied.core.edit.drifted_fields import wholly_resolved
from kubectl_lastapplied.core.edit.revert import came_back, not_back, reverted
from kubectl_lastapplied.core.guard.model import Purpose
from kubectl_lastapplied.core.merge.exclusive_fields import clashing_field
from kubectl_lastapplied.core.model.fields import with_values
from kubectl_lastapplied.core.model.paths import Path, listed
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Config, Live, Object
from kubectl_lastapplied.core.ownership.handover import applier_of, hand_back, hand_over
from kubectl_lastapplied.core.ownership.helm import helms_managers
from kubectl_lastapplied.core.ownership.last_applied import LastApplied, lost_manager
from kubectl_lastapplied.core.ownership.secret_record import with_file_values, with_record
from kubectl_lastapplied.core.plan.step import Operation, Step


@dataclass(frozen=True)
class Revert:
    last_applied: LastApplied
    config: Config
    """The old values: the last-applied configuration, with the file's where that has none."""
    drift: list[Change]
    chosen: list[Change]
    """The fields that the user wants back."""
    changes: list[Change]
    """Those of them that have still drifted."""
    schema: Schema

    def step(self, live: Live, refused: Sequence[Path], manager: str, purpose: Purpose) -> Step:
        schema, changes = self.schema, self.changes
        wanted = reverted(live, self.config, changes, schema, remove_added=purpose.removes_keys)
        wanted = with_values(wanted, dict.fromkeys(refused, MISSING), schema)
        if secrets.is_secret(live) and not self.last_applied.stand_in and changes:
            # Only the keys that go back are as last applied again.
            back = {c.path[1]: c.before for c in changes if c.path[0] == "data" and c.path[1:]}
            values = with_file_values(self.last_applied.config, {"data": back})
            wanted = with_record(wanted, values, live, manager)

        note = f"removed {listed(refused)}, which had taken the place of a reverted field"
        return Step(Operation.UPDATE, live, wanted, (note,) if refused else (), purpose=purpose)

    def clashes(self, step: Step, causes: list[Object]) -> list[Path]:
        """An `env` value cannot come back beside the `valueFrom` that replaced it."""
        found = (clashing_field(each, step.wanted, self.config, self.schema) for each in causes)
        return list(filter(None, found))

    def remarks(self, after: Live) -> tuple[list[str], list[str]]:
        """Returns the warnings and notes on what the server did not take."""
        stuck = not_back(self.chosen, self.config, after, self.schema)
        filled = [each.path for each in came_back(self.chosen, after, self.schema)]
        warning = f"{listed(stuck)} is still not as last applied: the server changed it again"
        note = f"{listed(filled)} stays, since the server fills it in"
        return [warning] * bool(stuck), [note] * bool(filled)

    def owners(self, after: Live, before: Live) -> Object:
        schema = self.schema
        chosen = [each for each in self.chosen if not is_order(each, schema)]
        # Without their author these are no longer drift.
        resolved = came_back(chosen, after, schema)
        helms = helms_managers(after) if self.last_applied.helm else []
        applier = max(helms, key=lambda each: each.time or "", default=None)
        applier = applier or applier_of(after) or lost_manager(before)
        if applier and (applier.is_server_side or helms):
            # We own what we have written, and the next apply would conflict with that.
            stuck = not_back(chosen, self.config, after, schema)
            resolved += [c for c in chosen if c.before is not MISSING and c.path not in stuck]
        whole = wholly_resolved(chosen, self.drift, schema)
        paths = [each.path for each in resolved if each.path in whole]
        obj = hand_over(after, paths, secrets.as_stored(self.config), schema, applier)
        return hand_back(
            obj, [each.path for each in chosen if each.path not in whole], before, schema
        )
