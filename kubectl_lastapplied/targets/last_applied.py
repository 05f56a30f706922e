"""What view and diff share in finding an object's last-applied configuration."""

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.core.ownership.last_applied import apply_manager
from kubectl_lastapplied.targets.context import Job


def whole_if_needed(job: Job) -> Object:
    """Metadata is enough, unless an object's own fields have to stand in for its annotation."""
    live = job.target.existing
    if annotation.annotations_of(live).get(annotation.LAST_APPLIED) or not apply_manager(live):
        return live
    return job.api.get() or live


def without_annotation(job: Job) -> Outcome:
    """An error for an object that was asked for, a note for one of many."""
    if job.target.is_named:
        raise annotation.missing()
    job.note("skipped: it has no last-applied annotation")
    return job.outcome(Result.UNCHANGED)
