"""Telling whether two plans are the same."""

import hashlib
import json
from collections.abc import Iterable

from kubectl_lastapplied.core.config import hooks, secrets
from kubectl_lastapplied.core.diff.exact import changes_between
from kubectl_lastapplied.core.model.paths import Path, spell
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import MISSING, Json, dig
from kubectl_lastapplied.core.outcome import Result
from kubectl_lastapplied.core.plan.object_plan import ObjectPlan
from kubectl_lastapplied.core.plan.step import Operation, Step


def digest_of(steps: Iterable[tuple[str, Ref, Step | None]], tidied: Iterable[Ref]) -> str:
    """Sums a run up, from each object's stage and step, and the hooks that a policy may delete.

    A step of None is a failure. It rests on the steps alone, so it is the same in either dry run.
    """
    entries = [(stage, *ref.key, *(_summary(step) if step else ())) for stage, ref, step in steps]
    entries += [("clean-up", *ref.key) for ref in tidied]
    return hashlib.sha256(json.dumps(sorted(entries)).encode()).hexdigest()[:32]


def _summary(step: Step) -> tuple[str, ...]:
    if step.merge is None:
        return step.result, *_losses(step)
    how = "server-side" if step.merge.is_server_side else "client-side"
    # Under --force, this turns the same change into a replace.
    is_immutable = str(dig(step.live, "immutable") is True)
    # A hook runs alike whether or not its TTL has removed its last run.
    result = Result.CREATED if step.operation is Operation.RERUN else step.result
    return result, how, is_immutable, fingerprint(step.merge), *_losses(step)


def _losses(step: Step) -> list[str]:
    """Lists what else decides how much the step destroys."""
    is_forced = step.may_be_forced and bool(step.merge and step.merge.effects)
    if not (step.destroys or is_forced or hooks.runs_once(step.wanted)):
        return []
    cascade = step.purpose.cascade
    pvcs = step.facts.pvcs if cascade != "orphan" else ()
    return ["force"] * is_forced + ([f"cascade={cascade}", *pvcs] if cascade else [])


def fingerprint(plan: ObjectPlan) -> str:
    """Hashes the old and new values of what would change, in the object and in its annotation.

    It rests on the local merge alone, so nothing that the server generates can move it. Of a
    Secret it has only the keys, since a hash of a short value could be guessed.
    """
    changes = [row.change for row in plan.effects]
    changes += changes_between(plan.last_applied, plan.file, plan.schema if plan.live else UNKNOWN)
    is_secret = secrets.is_secret(plan.wanted) or secrets.is_secret(plan.last_applied)

    def told(value: Json, path: Path) -> list[Json]:
        return [] if value is MISSING else [secrets.mask(value, path) if is_secret else value]

    entries = [(spell(c.path), told(c.before, c.path), told(c.after, c.path)) for c in changes]
    text = json.dumps(sorted(json.dumps(entry, sort_keys=True) for entry in entries))
    return hashlib.sha256(text.encode()).hexdigest()


def is_as_planned(plan: ObjectPlan, planned: ObjectPlan) -> bool:
    """Whether a plan makes the changes that an earlier one made.

    On an object that nobody has touched it does, even if its CRD has since changed how it reads.
    """
    versions = [dig(each.live, "metadata", "resourceVersion") for each in (plan, planned)]
    if versions[0] == versions[1] and plan.clashes == planned.clashes:
        return True
    return None not in versions and fingerprint(plan) == fingerprint(planned)
