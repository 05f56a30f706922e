"""What the command line asks of an audit."""

from dataclasses import dataclass
from datetime import UTC, datetime

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.core.audit.checks import NEED_WHOLE_OBJECT
from kubectl_lastapplied.core.audit.inspection import Inspector
from kubectl_lastapplied.core.audit.scan import Scan, ScanSettings, Shard
from kubectl_lastapplied.core.audit.subject import ClusterFacts
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.targets.query import Query


@dataclass(frozen=True)
class AuditOptions:
    query: Query
    settings: ScanSettings
    shard: Shard
    fix: WriteOptions | None
    shows_values: bool

    @property
    def metadata_only(self) -> bool:
        return NEED_WHOLE_OBJECT.isdisjoint(self.settings.checks)

    def scan(self, connection: Connection) -> Scan:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        source = "files" if self.query.inputs else ""
        return Scan(connection.context or "", self.settings, self.shard, source=source, time=now)

    def inspector(self, facts: ClusterFacts, connection: Connection, context: str) -> Inspector:
        flags = connection.flags_for(context)
        return Inspector(self.settings, facts, context, flags, self.shows_values)
