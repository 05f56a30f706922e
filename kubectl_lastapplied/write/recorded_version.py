"""Working on an object in the API version that its annotation was written in."""

from dataclasses import replace

from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.targets.context import Job
from kubectl_lastapplied.write.annotation import required_config


def in_recorded_version(job: Job, *, metadata_only: bool) -> Job:
    """A name finds the preferred version, whose fields may not be the annotation's."""
    session, ref = job.session, job.target.ref
    recorded = Ref.of(required_config(job.target.existing))
    is_other_version = recorded.group == ref.group and recorded.api_version != ref.api_version
    if not is_other_version or not session.serves(recorded.api_version, ref.kind):
        return job
    resource = session.discovery.for_kind(recorded.api_version, ref.kind)
    ref = ref._replace(api_version=recorded.api_version)
    live = session.api(resource, ref, metadata_only=metadata_only).get()
    target = replace(job.target, resource=resource, ref=ref, live=live)
    return Job(session, target, metadata_only=metadata_only)
