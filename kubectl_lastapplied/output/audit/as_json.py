"""An audit as JSON, which core/audit/saved.py reads back."""

from collections import Counter
from collections.abc import Iterator

from kubectl_lastapplied.core.audit.findings import Standing
from kubectl_lastapplied.core.audit.scan import Scan
from kubectl_lastapplied.core.model.paths import spell
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.text.dump import to_json
from kubectl_lastapplied.output.audit.renderer import Renderer, fields_of
from kubectl_lastapplied.output.report import API_VERSION, applicable, error_of


class JsonReport(Renderer):
    def render(self) -> None:
        audit = self.audit
        unreadable = [
            applicable(context=context, resource=what, error={"code": code, "message": message})
            for context, what, code, message in audit.unreadable
        ]
        head = {
            "apiVersion": API_VERSION,
            "kind": "Audit",
            "complete": not audit.unreadable,
            "summary": dict(Counter(each.severity.word for each in audit.findings)),
            "objects": dict(audit.origins),
            **applicable(
                baseline=self._baseline(),
                error=error_of(self.error),
                warnings=self.console.warnings,
                notes=audit.notes,
            ),
            "unreadable": unreadable,
        }
        self.console.write(to_json(head).removesuffix("\n}"))
        self._list("scans", map(_scan, audit.scans))
        self._list("findings", map(fields_of, audit.findings))
        self.console.print("\n}")

    def _baseline(self) -> Object | None:
        if self.audit.unmatched is None:
            return None
        counts = Counter(each.standing for each in self.audit.findings)
        return {each.value: counts[each] for each in Standing} | {"unmatched": self.audit.unmatched}

    def _list(self, name: str, items: Iterator[Object]) -> None:
        """An item a line: there may be tens of thousands, and the whole is never held as text."""
        self.console.write(f',\n  "{name}": [')
        separator = ""
        for item in items:
            self.console.write(f"{separator}\n    {to_json(item, None)}")
            separator = ","
        self.console.write("\n  ]" if separator else "]")


def _scan(scan: Scan) -> Object:
    return {"context": scan.context} | applicable(
        time=scan.time,
        source=scan.source,
        shard=str(scan.shard) if scan.shard.total > 1 else None,
        namespace=scan.namespace,
        arguments=list(scan.settings.arguments),
        selector=scan.settings.selector,
        excludedNamespaces=list(scan.settings.excluded),
        targetVersion=str(scan.settings.target_version or ""),
        ignoredFields=list(map(spell, scan.settings.ignored_fields)),
        ignoredManagers=list(scan.settings.ignored_managers),
        allManagers=scan.settings.all_managers or None,
        checks=list(scan.settings.checks),
        weakenedChecks=sorted(scan.weakened),
        types=scan.types,
        splitTypes=scan.split,
        unreadTypes=sorted(scan.unread),
        unchecked=[applicable(**each._asdict()) for each in sorted(scan.unchecked.copy())],
    )
