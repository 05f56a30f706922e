"""Writing the annotation and nothing else, for set, edit, forget and audit --fix."""

from dataclasses import replace

from kubectl_lastapplied.core.config import annotation, comments
from kubectl_lastapplied.core.diff.exact import changes_between
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.core.ownership import transfer
from kubectl_lastapplied.core.roundtrip.comments import file_comments
from kubectl_lastapplied.targets.context import Job
from kubectl_lastapplied.write.options import WriteOptions
from kubectl_lastapplied.write.update import Plan, Writer, outcome_of


def readable_config(live: Object) -> Object | None:
    """None also for a corrupt annotation, which writing a new one repairs."""
    try:
        return annotation.read(live)
    except Failure:
        return None


def required_config(live: Object) -> Object:
    config = annotation.read(live)
    if config is None:
        raise annotation.missing()
    return config


def file_comments_plan(job: Job, config: Object, options: WriteOptions) -> Plan:
    def plan(obj: Object) -> Object:
        from_file = None
        if options.keep_comments and job.target.manifest:
            from_file = file_comments(job.target.manifest, job.schema)
        elif annotation.COMMENTS not in annotation.annotations_of(obj):
            return obj
        return comments.refresh(obj, config, job.schema, from_file, job.warn)

    return plan


def recorded(
    job: Job, live: Object, config: Object, options: WriteOptions, with_comments: Plan
) -> Object:
    old = readable_config(live)
    wanted = annotation.with_config(live, config, old)
    if old is not None and wanted is not live:
        wanted = transfer.release(wanted, old, config, job.schema, options.client_side.manager)
    wanted = with_comments(wanted)
    if annotation.annotations_size(wanted) > annotation.SIZE_LIMIT:
        raise annotation.too_large(wanted)
    return wanted


def write_record(job: Job, live: Object, plan: Plan, options: WriteOptions) -> Outcome:
    written = Writer(job, options).converge(live, plan)
    outcome = outcome_of(job, written, replace(options, explain=False))
    if not (options.explain and outcome.changed):
        return outcome
    before, after = (readable_config(obj or {}) or {} for obj in (written.before, written.after))
    changes = tuple(changes_between(before, after, job.schema))
    return replace(outcome, changes=changes, annotation_only=True)
