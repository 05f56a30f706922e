"""What somebody has applied to a member of an ApplySet behind the back of its revisions.

`kubectl apply` rewrites the annotation and has our own field manager, so its change leaves no
drift. `as_changed_by_hand` gives the object the annotation and the owners that `kubectl edit` would
have left. From there on it is drift like any other, for the diff, the merge and the revert.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from kubectl_lastapplied.core.config import annotation, revisions, secrets
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED
from kubectl_lastapplied.core.config.applyset_parent import set_of
from kubectl_lastapplied.core.config.labels import PART_OF
from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.diff.defaults import is_default
from kubectl_lastapplied.core.diff.exact import Change, changes_between
from kubectl_lastapplied.core.merge.merge import managed_part
from kubectl_lastapplied.core.model.fields import value_at, with_values
from kubectl_lastapplied.core.model.paths import Path, overlap
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Config,
    Live,
    Object,
    as_map,
    dig,
    same,
    with_metadata,
)
from kubectl_lastapplied.core.ownership.handover import hand_to
from kubectl_lastapplied.core.ownership.secret_record import revealed, with_file_values

APPLIED_BY_HAND = "kubectl-apply"
"""The field manager that such fields are given."""


class Deployed(NamedTuple):
    """What a set's revisions say that a member may be at."""

    configs: Sequence[Config]
    """From the last revision that succeeded, and from each attempt after it."""
    attempted: Collection[str] = ()
    """The hashes of the manifests of attempts that are no longer kept."""

    def with_values(self, last_applied: Config) -> Config:
        """Fills in a Secret's values, which its annotation lacks."""
        return with_file_values(last_applied, self.configs[0])


def as_changed_by_hand(
    live: Live, deployed: Deployed | None, schema: Schema
) -> tuple[Live, list[Path]]:
    """Also returns the fields that were applied since. With none, the object stays as it is."""
    if (
        deployed is None
        or annotation.is_revised(live)
        or not (written := annotation.read_own(live))
    ):
        return live, []
    is_secret, recorded = secrets.is_secret(live), revealed(written, live)
    if not is_secret and revisions.hash_of(written) in deployed.attempted:
        return live, []
    theirs, *ours = (managed_part(each, schema) for each in (recorded, *deployed.configs))
    # Only kubectl records a Secret's values. If ours are not stored, any of those may be new.
    is_kubectls = is_secret and not secrets.masked_paths(written)

    def is_new(change: Change) -> bool:
        values = [value_at(each, change.path, schema) for each in ours]
        if is_secret and change.path[0] == "data" and change.path[1:]:
            if as_map(change.after) or (any(map(as_map, values)) and not is_kubectls):
                return False
            values = [change.after if secrets.is_same_value(v, change.after) else v for v in values]
        return not any(same(each, change.after) for each in values)

    found = [list(changes_between(each, theirs, schema)) for each in ours]
    closest = min(range(len(ours)), key=lambda index: len(found[index]))
    changes = list(filter(is_new, found[closest]))
    paths = list(_in_effect(changes, ours[closest], live, schema))
    if not paths:
        return live, []
    # What else differs is a default that a dump has spelled out, or a failed attempt's own write.
    attempts = {c.path: c.after for c in found[closest] if c not in changes}
    config = deployed.configs[closest]
    config = config if is_secret else Config(with_values(config, attempts, schema))
    text = annotation.encode(secrets.for_annotation(config))
    obj = hand_to(APPLIED_BY_HAND, live, paths, schema)
    # A file that lacks the set's label takes it off, and whatever we write next puts it back.
    if set_of(config) and not set_of(live):
        labels = as_map(dig(live, "metadata", "labels"))
        obj = with_metadata(obj, labels={**labels, PART_OF: set_of(config)})
    return Live(annotation.with_annotation(obj, LAST_APPLIED, text)), paths


def _in_effect(changes: list[Change], config: Object, live: Live, schema: Schema) -> Iterator[Path]:
    """Yields those changes to the annotation that have changed the object too."""
    comparison = Comparison(live, schema)
    differing = [each.path for each in comparison.differences(config, live, extras=False)]
    for change in changes:
        path = change.path
        if path[0] == "status" or path == ("metadata", "labels", PART_OF):
            continue
        if change.before is not MISSING:
            is_real = any(overlap(path, each) for each in differing)
        else:
            is_owned = any(each.is_applier(APPLIED_BY_HAND) for each in comparison.owners.of(path))
            is_real = (
                is_owned
                and bool(change.after or change.after in (0, ""))
                and not is_default(path, live, schema)
            )
        if is_real:
            yield path
