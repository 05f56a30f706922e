"""Whether an object's drift goes by Helm's record, and which of that drift is not Helm's own."""

from collections.abc import Callable

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.helm import HelmRelease, release_named_by
from kubectl_lastapplied.core.diff.drift import DriftFilter, find_drift
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Live, Object, same
from kubectl_lastapplied.core.ownership.authors import is_applied_since_helm
from kubectl_lastapplied.core.ownership.helm import FromHelm, helms_managers
from kubectl_lastapplied.core.ownership.managers import managers_of
from kubectl_lastapplied.core.ownership.secret_record import revealed


def release_behind(live: Object) -> tuple[str, str] | None:
    """Returns the release that it names, unless it has been applied since Helm wrote it."""
    key = release_named_by(live)
    return key if key and not is_applied_since_helm(live) else None


def from_helm(
    live: Live, release: HelmRelease | None, whole: Callable[[], tuple[Live, Schema]]
) -> FromHelm | None:
    """Takes the object's manifest from the release. `whole` is asked for only in doubt."""
    if release is None or (config := release.config_for(Ref.of(live))) is None:
        return None
    found, recorded = FromHelm(release, config), annotation.read_own(live)
    times = {each.time for each in helms_managers(live)}
    if recorded and any(m.keeps_the_annotation and m.time in times for m in managers_of(live)):
        # Both wrote within one second, and the later one has left less that differs.
        live, schema = whole()
        seen = found.seen(live)
        ours, helms = (
            {
                change.path: change.before
                for change in find_drift(
                    revealed(annotation.require(each), each), each, schema, DriftFilter()
                )
            }
            for each in (live, seen)
        )
        if len(ours) == len(helms) and not same(ours, helms):
            raise Failure(
                Code.CONFLICT,
                f"an apply and {release.described} wrote it in the same second, so it is not "
                "known which came last; apply it again, or upgrade the release",
            )
        return found if len(helms) < len(ours) else None
    return found


def without_helms_own(changes: list[Change], found: FromHelm | None) -> list[Change]:
    """While a release is half done, only what names another author is known to be drift."""
    if not (found and found.release.trouble):
        return changes
    return [each for each in changes if each.manager and "helm" not in each.manager]
