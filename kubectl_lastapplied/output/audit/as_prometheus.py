"""An audit as metrics, for the node exporter's textfile collector."""

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from kubectl_lastapplied.core.audit.findings import CHECKS
from kubectl_lastapplied.output.audit.renderer import Renderer
from kubectl_lastapplied.output.console import printable

_LABELS = ("context", "check", "severity")


class Metrics(Renderer):
    def render(self) -> None:
        audit, registry = self.audit, CollectorRegistry()

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(f"lastapplied_audit_{name}", text, labels, registry=registry)

        found = gauge("findings", "Findings that are neither accepted nor fixed.", *_LABELS)
        accepted = gauge("accepted_findings", "Findings that the baseline accepts.", *_LABELS)
        complete = gauge("complete", "1 if all that was asked for was read.", "context")
        unreadable = gauge("unreadable", "Types, objects, files or shards not read.", "context")
        gauge("objects", "Objects that were seen.").set(audit.origins.total())

        # A series that is there at 0 tells "clean" from "not checked".
        for scan in audit.scans:
            for check in scan.settings.checks:
                for severity in CHECKS.get(check, ()):
                    for each in (found, accepted):
                        each.labels(printable(scan.context), check, severity.word)
        for finding in (each for each in audit.findings if not each.fixed):
            labels = printable(finding.context), printable(finding.check), finding.severity.word
            (found if finding.is_open else accepted).labels(*labels).inc()
        for context in audit.contexts or [""]:
            count = sum(each.context in ("", context) for each in audit.unreadable)
            complete.labels(printable(context)).set(not count)
            unreadable.labels(printable(context)).set(count)
        self.console.write(generate_latest(registry).decode())
