"""How to write, as the flags ask."""

from enum import StrEnum

from kubectl_lastapplied.cluster.parameters import WriteParameters
from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.ownership.managers import CLIENT_SIDE_MANAGER, SERVER_SIDE_MANAGER
from kubectl_lastapplied.local.journal import Journal


class DryRun(StrEnum):
    NONE = "none"
    CLIENT = "client"
    SERVER = "server"


@frozen
class WriteOptions:
    dry_run: DryRun = DryRun.NONE
    field_manager: str | None = None
    keep_comments: bool = False
    validation: str = "Strict"
    fallback: bool = True
    overwrite: bool = True
    server_side: bool = False
    save_config: bool = True
    force_conflicts: bool = False
    force: bool = False
    cascade: str | None = None
    timeout: float = 60
    journal: Journal | None = None

    @property
    def is_dry(self) -> bool:
        return self.dry_run is not DryRun.NONE

    @property
    def client_side(self) -> WriteParameters:
        return self._parameters(CLIENT_SIDE_MANAGER)

    @property
    def on_server(self) -> WriteParameters:
        return self._parameters(SERVER_SIDE_MANAGER)

    def _parameters(self, default_manager: str) -> WriteParameters:
        return WriteParameters(self.field_manager or default_manager, self.is_dry, self.validation)
