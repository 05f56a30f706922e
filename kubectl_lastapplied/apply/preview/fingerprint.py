"""Telling whether two plans for an object are the same."""

import hashlib
import json

from kubectl_lastapplied.apply.plan import ObjectPlan
from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.diff.exact import changes_between
from kubectl_lastapplied.core.model.paths import Path, spell
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import MISSING, Json, dig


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
