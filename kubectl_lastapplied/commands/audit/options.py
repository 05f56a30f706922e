"""What the command line asks of an audit."""

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.core.audit.checks import NEED_WHOLE_OBJECT
from kubectl_lastapplied.core.audit.deprecations import Release
from kubectl_lastapplied.core.audit.inspection import Inspector
from kubectl_lastapplied.core.audit.scope import Scope, Shard
from kubectl_lastapplied.core.audit.subject import ClusterFacts
from kubectl_lastapplied.core.diff.drift_filter import DriftFilter
from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.targets.query import Query


@frozen
class AuditOptions:
    query: Query
    scope: Scope
    shard: Shard
    drift_filter: DriftFilter
    fix: WriteOptions | None

    @property
    def metadata_only(self) -> bool:
        return NEED_WHOLE_OBJECT.isdisjoint(self.scope.checks)

    @property
    def target_version(self) -> Release | None:
        return Release.parse(self.scope.target_version) if self.scope.target_version else None

    def inspector(self, world: ClusterFacts, connection: Connection, context: str) -> Inspector:
        checks, flags = frozenset(self.scope.checks), connection.flags_for(connection.context or "")
        return Inspector(checks, self.drift_filter, world, context, flags, self.target_version)
