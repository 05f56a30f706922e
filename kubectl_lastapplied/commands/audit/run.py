"""An audit's sources: clusters, a dump or saved reports. Each fills `total`, whatever ends it."""

import sys
from dataclasses import replace
from pathlib import Path

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.commands.audit.cluster import ClusterAudit
from kubectl_lastapplied.commands.audit.options import AuditOptions
from kubectl_lastapplied.core.audit.deprecations import KNOWN_UP_TO
from kubectl_lastapplied.core.audit.result import Audit, Unreadable
from kubectl_lastapplied.core.audit.scan import described
from kubectl_lastapplied.core.config.manifests import Source, decode
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Failure, InputError
from kubectl_lastapplied.local.sources import Inputs


def audit(
    connections: list[Connection],
    dump: Inputs | None,
    listener: Listener,
    options: AuditOptions,
    total: Audit,
) -> None:
    """Audits the dump if there is one, and else each cluster."""
    if (target := options.settings.target_version) and target > KNOWN_UP_TO:
        total.notes.append(
            f"--target-version {target} is newer than the table of removals, "
            f"which is complete up to {KNOWN_UP_TO}; later ones may be missed"
        )
    if dump is not None:
        from kubectl_lastapplied.commands.audit.dump_source import audit_dump

        audit_dump(dump, connections[0], listener, options, total)
    else:
        _audit_clusters(connections, listener, options, total)


def _audit_clusters(
    connections: list[Connection], listener: Listener, options: AuditOptions, total: Audit
) -> None:
    manifests = options.query.manifests(listener, connections[0].namespace)
    listener.check_warnings()
    if len(connections) > 1:
        from kubectl_lastapplied.commands.audit.fleet import Fleet

        clusters: Fleet | ClusterAudit = Fleet(connections, listener, options)
    else:
        clusters = ClusterAudit(connections[0], listener, options)
    try:
        clusters.run(manifests)
    finally:
        results = [clusters.so_far()] if isinstance(clusters, ClusterAudit) else clusters.so_far()
        for each in results:
            total.add(each.audit)
    unknown = [each.unknown_paths for each in results if each.unknown_paths is not None]
    for note in unknown[0] if unknown else ():
        if all(note in each for each in unknown):
            listener.note(note)


def combine(names: list[str], listener: Listener, total: Audit, *, shows_values: bool) -> None:
    """Joins reports. One that cannot be read makes the audit incomplete, and hides no other."""
    from kubectl_lastapplied.core.audit import saved

    reports: list[Audit] = []
    for name in names:
        try:
            data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
            source = Source("STDIN" if name == "-" else name, decode(data))
            for report, warnings in saved.read_reports(source):
                reports.append(report)
                for warning in warnings:
                    listener.warn(warning)
        except OSError as error:
            failure = InputError(name, error.strerror or str(error))
            total.unreadable.append(Unreadable.of("", "report", failure))
        except Failure as error:
            total.unreadable.append(Unreadable.of("", "report", error))
    total.add(saved.joined(reports))
    if not shows_values:
        total.findings = [replace(f, values=None) if f.values else f for f in total.findings]
    elif any(each.check == "drift" and each.path and not each.values for each in total.findings):
        total.notes.append("some reports were made without --show-values, and have no values")
    for line in described(total.scans):
        listener.note(f"scanned {line}")
