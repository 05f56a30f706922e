"""The checks of the API versions in which an object is written: deprecated-api and unserved-api.

The annotation, a manifest and a server-side manager each say what the next apply will send. An
Update entry of managedFields stays as it is until that manager changes a field, so it may outlive
a fix to the chart, and is at most a warning.
"""

import json
import shlex
from collections.abc import Iterator

from kubectl_lastapplied.core.audit import deprecations
from kubectl_lastapplied.core.audit.findings import Severity
from kubectl_lastapplied.core.audit.subject import PLUGIN, Fault, Subject
from kubectl_lastapplied.core.config.manifests import is_raw_dump
from kubectl_lastapplied.core.model.ref import BUILT_IN_GROUPS, group_of
from kubectl_lastapplied.core.ownership.authors import writes_files
from kubectl_lastapplied.core.ownership.managers import (
    CLIENT_SIDE_MANAGER,
    SERVER_SIDE_MANAGER,
    Manager,
    managers_of,
)

_ENTRIES = ("metadata", "managedFields")
# kubectl and the server park fields under these names, which never write again.
_PLACEHOLDERS = ("kubectl-last-applied", "before-first-apply")


def unserved_api(subject: Subject) -> Iterator[Fault]:
    for version, manager in _writers(subject, "unserved-api"):
        if not subject.serves(version):
            problem = (
                f"uses {version}, which is no longer served" if version else "has no apiVersion"
            )
            yield _fault(subject, version, manager, problem, is_removed=True)


def deprecated_api(subject: Subject) -> Iterator[Fault]:
    target = subject.settings.target_version
    for version, manager in _writers(subject, "deprecated-api"):
        if found := _deprecation(subject, version):
            is_removed = bool(target and found.removed_in and found.removed_in <= target)
            problem = f"uses a deprecated API: {found.words}"
            yield _fault(subject, version, manager, problem, is_removed=is_removed)


def _deprecation(subject: Subject, version: str) -> deprecations.Deprecation | None:
    known, group = deprecations.built_in().get((version, subject.ref.kind)), group_of(version)
    # A CRD's group has a dot in it, and Kubernetes removes none of its stable versions.
    if known or "." not in group or (group in BUILT_IN_GROUPS and version.endswith("/v1")):
        return known
    warning = subject.facts.deprecation_warning(subject.ref._replace(api_version=version))
    return deprecations.from_warning(warning) if warning else None


def _version(manager: Manager) -> str:
    return str(manager.entry.get("apiVersion") or "")


def _age(manager: Manager) -> tuple[str, tuple[int, ...]]:
    """An apply that changed no value has no time, and times are only exact to the second."""
    time = manager.time or ("9" if manager.is_server_side else "")
    return str(time), deprecations.maturity(_version(manager))


def _writers(subject: Subject, check: str) -> list[tuple[str, Manager | None]]:
    """Lists each API version in use with its manager, or None for the annotation or manifest."""
    newest = {
        each.name: each
        for each in sorted(managers_of(subject.live), key=_age)
        if _version(each)
        and not (each.subresource or each.is_kubernetes or each.name in _PLACEHOLDERS)
    }
    own = [subject.applied_version] if subject.is_annotated else []
    if own:  # It speaks for the client-side apply that wrote it.
        newest.pop(CLIENT_SIDE_MANAGER, None)
        newest.pop(_client_side_manager(subject), None)
    # Of a dump without managedFields too: it may be what somebody applies.
    if subject.manifest and not (own and is_raw_dump(subject.live)):
        own.append(subject.ref.api_version)
    if subject.manifest and not is_raw_dump(subject.live):
        subject.unchecked.append((check, _ENTRIES))
    applied = [_version(each) for each in newest.values() if each.is_server_side]
    return [
        *((version, None) for version in dict.fromkeys(own) if version not in applied),
        *((_version(each), each) for each in newest.values()),
    ]


def _client_side_manager(subject: Subject) -> str:
    for each in managers_of(subject.live):
        is_same = not each.is_server_side and _version(each) == subject.applied_version
        if is_same and each.keeps_the_annotation:
            return each.name
    return CLIENT_SIDE_MANAGER


def _fault(
    subject: Subject, version: str, manager: Manager | None, problem: str, *, is_removed: bool
) -> Fault:
    """Both checks give the same remedy, since they find the same cause."""
    severity = Severity.ERROR if is_removed else Severity.INFO
    current = subject.ref.api_version
    advice = f"first move the manifest to {'a newer version' if version == current else current}"
    if manager is None:
        writer = "the annotation"
        remedy = subject.with_file(f"set{_as(_client_side_manager(subject))}")
        if subject.manifest and version == current:
            writer, advice = subject.manifest, f"{advice}; the command checks it again"
            remedy = f"{PLUGIN} audit --local -f FILE {subject.name} --check deprecated-api"
            remedy += f" --target-version {to}" if (to := subject.settings.target_version) else ""
        return Fault(f"{writer} {problem}", remedy, advice, ("apiVersion",), severity=severity)
    name, writer, turn = manager.name, f"server-side manager {manager.name}", 0
    remedy = subject.server_side_apply(_as(name))
    if name != SERVER_SIDE_MANAGER:
        advice += "; if a chart or an operator writes the object, upgrade that instead"
    if not manager.is_server_side:
        severity = min(severity, Severity.WARNING)
        writer = f"manager {name} (last change: {manager.time or 'unknown'})"
    if _cannot_apply(subject, manager):
        remedy, turn = _correcting(subject, version), -1
        advice = f"first make sure that the manager uses {current}; this only corrects the record"
        if manager.is_server_side and subject.is_annotated and subject.applied_version == version:
            remedy += f" && {subject.with_file('set')}"
    found = f"{writer} {problem}", remedy, advice, _ENTRIES, name, manager.time
    return Fault(*found, severity=severity, turn=turn)


def _cannot_apply(subject: Subject, manager: Manager) -> bool:
    """Whether a server-side apply under its name is no way to renew its entry."""
    if manager.is_server_side:  # The server fails it once the CRD has dropped the entry's version.
        return subject.ref.group not in BUILT_IN_GROUPS and not subject.serves(_version(manager))
    # It would give a program fields that it never wrote, or conflict with a hand edit.
    return not writes_files(manager) or any(m.is_hand_tool for m in managers_of(subject.live))


def _correcting(subject: Subject, version: str) -> str:
    """One patch for all such entries, since any write drops those of a version that is gone."""
    patch, current = [], subject.ref.api_version
    for old, each in _writers(subject, ""):
        if each and old == version and _cannot_apply(subject, each):
            entry = f"/metadata/managedFields/{managers_of(subject.live).index(each)}"
            patch.append({"op": "test", "path": f"{entry}/manager", "value": each.name})
            patch.append({"op": "replace", "path": f"{entry}/apiVersion", "value": current})
    words = f"patch {subject.name} --type=json -p {shlex.quote(json.dumps(patch))}"
    return subject.command(words, "kubectl")


def _as(manager: str) -> str:
    is_default = manager in (CLIENT_SIDE_MANAGER, SERVER_SIDE_MANAGER)
    return "" if is_default else f" {shlex.quote(f'--field-manager={manager}')}"
