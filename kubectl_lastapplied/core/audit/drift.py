"""The audit's check for drift, and the `revert`, `accept` or `forget` that resolves it."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from kubectl_lastapplied.core.audit.subject import Fault, Subject
from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.config.helm import HelmRelease
from kubectl_lastapplied.core.diff.drift import NOBODY_ELSE, find_drift, without_autoscaled
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.diff.helm import from_helm, release_behind, without_helms_own
from kubectl_lastapplied.core.guard.model import Amend, Facts, Keep, Purpose
from kubectl_lastapplied.core.guard.rules import guard
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.fields import with_values
from kubectl_lastapplied.core.model.paths import Path, overlap, spell
from kubectl_lastapplied.core.model.values import MISSING
from kubectl_lastapplied.core.ownership.last_applied import LastApplied
from kubectl_lastapplied.core.ownership.managers import SERVER_SIDE_MANAGER, managers_of
from kubectl_lastapplied.core.ownership.replicas import REPLICAS, autoscaler_of

_ADVICE = {
    "revert": "change it only through the manifest; to keep the live value instead, "
    "use `accept` with -f FILE --write-back",
    "accept": "put the live value in the manifest too; to go back instead, apply the old one",
    "forget": "take replicas out of the manifest too",
}


_CHANGE_VALUES = "change the chart's values to match, or take the release over with `adopt`"


def drift(subject: Subject) -> Iterator[Fault]:
    """Goes by Helm's record where that is the newer one, and else by what the subject has."""
    live, facts = subject.live, subject.facts
    key = release_behind(live)
    release = facts.helm_release(key) if key else None
    if isinstance(release, Failure) or (release and release.trouble):
        subject.unchecked.append(("drift", ()))
    if isinstance(release, Failure):
        # An older annotation would take Helm's upgrades for drift.
        yield from () if subject.is_annotated or not subject.last_applied else _drift(subject)
    elif found := from_helm(live, release, lambda: facts.in_version(live, live["apiVersion"])):
        config = LastApplied.by_helm(found, live).config
        yield from _drift(replace(subject, live=found.seen(live), last_applied=config, helm=found))
    elif subject.last_applied:
        yield from _drift(subject)
    elif any(each.is_hand_tool for each in managers_of(live)):
        # An edit of all that a server-side manager owned leaves no trace of that manager.
        subject.unchecked.append(("drift", ()))


def by_helm_only(release: HelmRelease, advice: str) -> str:
    """Takes the place of a remedy, in a form that is safe to paste with the others."""
    return f"# {advice}, and upgrade the Helm release {release.name} in {release.namespace}"


def _drift(subject: Subject) -> Iterator[Fault]:
    if not subject.serves(subject.applied_version):
        subject.unchecked.append(("drift", ()))
        return
    changes = without_helms_own(_changes(subject), subject.helm)
    everybody = " --all-managers" if subject.settings.all_managers else ""
    groups: dict[tuple[str, Path], list[Change]] = {}
    held = _held_by_guard(subject, changes)
    for change in changes:
        alone = change.path if _is_independent(subject, change.path) else ()
        verb = _verb(subject, change, is_held=change.path in held)
        groups.setdefault((verb, alone), []).append(change)
    for (verb, _), group in groups.items():
        fields = "".join(field_flag(spell(each.path)) for each in group) + everybody
        remedy = subject.command(f"{verb} {subject.name}{fields}")
        if verb == "revert" and not subject.is_annotated:
            remedy = subject.with_file(verb, fields)  # Only the file has the old values.
        diff = subject.command(f"diff --drift {subject.name}{everybody}")
        for each in group:
            message = _message(each, is_annotated=subject.is_annotated)
            fault = Fault(message, remedy, _ADVICE[verb], each.path)
            if verb == "forget":
                fault = forgetting_replicas(subject, message)
            if subject.helm:
                fault = _under_helm(fault, subject.helm.release, can_revert=verb == "revert")
            yield fault._replace(manager=each.manager, time=each.time, diff=diff, change=each)


def _under_helm(fault: Fault, release: HelmRelease, *, can_revert: bool) -> Fault:
    fault = fault._replace(message=f"{fault.message}, since {release.described}")
    if release.trouble:
        return fault._replace(remedy=f"# {release.trouble}; finish it or `helm rollback` first")
    if can_revert:
        return fault._replace(advice=f"to keep it instead, {_CHANGE_VALUES}")
    return fault._replace(
        remedy=by_helm_only(release, "change the chart's values"), advice=_CHANGE_VALUES
    )


def field_flag(path: str) -> str:
    return f" --field {shlex.quote(path)}"


def forgetting_replicas(subject: Subject, message: str) -> Fault:
    """It goes last, since a remedy that reads the manifest would record replicas again."""
    remedy = subject.command(f"forget {subject.name} --field spec.replicas")
    return Fault(message, remedy, _ADVICE["forget"], REPLICAS, turn=1)


def autoscaler(subject: Subject) -> str | None:
    return autoscaler_of(subject.live, subject.facts.scale_targets(subject.ref.namespace))


def _changes(subject: Subject) -> list[Change]:
    """Finds the drift to report, and notes as unchecked what the flags for managers hide."""
    asked, managers = subject.settings.drift_filter, managers_of(subject.live)
    found = find_drift(subject.last_applied, *subject.as_applied, asked)
    found = without_autoscaled(found, asked, lambda: autoscaler(subject))
    if not subject.is_annotated:
        # Helm 3 updates what Helm 4, or a remedy under its name, has applied.
        appliers = {each.name for each in managers if each.is_server_side} - {SERVER_SIDE_MANAGER}
        found = [each for each in found if each.manager not in appliers]
    has_programs = any(
        not (m.is_kubernetes or m.is_hand_tool or m.is_applier() or m.subresource == "status")
        for m in managers
    )
    widths = {asked.all_managers, asked.all_managers or has_programs}
    for all_managers in widths if asked.managers else widths - {asked.all_managers}:
        wider = asked._replace(managers=(), all_managers=all_managers)
        paths = {each.path for each in find_drift(subject.last_applied, *subject.as_applied, wider)}
        subject.unchecked += [("drift", path) for path in paths - {each.path for each in found}]
    return found


def _held_by_guard(subject: Subject, changes: list[Change]) -> set[Path]:
    """Finds the fields that the guard would not let go back, alone or with all the others."""
    (live, schema), held = subject.as_applied, set[Path]()
    purpose = Purpose(is_way_back=True, removes_keys=True)
    for group in [*([each] for each in changes), changes] if changes else ():
        wanted = with_values(live, {each.path: each.before for each in reversed(group)}, schema)
        match guard(live, wanted, purpose, Facts()):
            case Amend(paths):
                held |= {c.path for c in group if any(overlap(c.path, path) for path in paths)}
            case Keep() if len(group) == 1:
                held.add(group[0].path)
    return held


def _verb(subject: Subject, change: Change, *, is_held: bool) -> str:
    if change.path == REPLICAS and change.before is not MISSING and autoscaler(subject):
        return "forget"  # A revert would take pods away under load.
    # Admission would undo a revert, and a Secret's new value may be the only one that works.
    is_kept = change.is_own or (secrets.is_secret(subject.live) and change.path[0] == "data")
    return "accept" if is_kept or is_held or _is_one_way(subject, change.path) else "revert"


def _is_one_way(subject: Subject, path: Path) -> bool:
    """Whether the server would refuse to take the change back."""
    if subject.ref.group_kind == ("", "PersistentVolumeClaim"):
        return path[0] == "spec" and path[1:2] != ("volumeAttributesClassName",)
    return not subject.ref.group and bool(subject.live.get("immutable")) and path[0] != "metadata"


def _is_independent(subject: Subject, path: Path) -> bool:
    """Whether no other field's validity depends on this one.

    All others of an object go back in one write, as a request and its limit have to.
    """
    if path[:2] in (("metadata", "labels"), ("metadata", "annotations")):
        return True
    # A key may have moved, and cannot be in both.
    is_text = path[0] == "data" and "binaryData" not in {**subject.live, **subject.last_applied}
    is_plain = is_text or path == REPLICAS or path[-1] == "image"
    return is_plain and not subject.as_applied[1].custom


def _message(change: Change, *, is_annotated: bool) -> str:
    if change.is_own:
        return NOBODY_ELSE
    is_added, is_removed = change.before is MISSING, change.after is MISSING
    verb = "added" if is_added else "removed" if is_removed else "changed"
    # Without a record of old values, a change looks like an addition.
    message = f"{verb if is_annotated else 'set'} outside apply"
    if change.manager:
        message += f" by {change.manager}" + (f" at {change.time}" if change.time else "")
    return message
