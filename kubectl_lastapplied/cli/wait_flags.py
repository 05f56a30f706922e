"""The flags of the commands that can wait."""

from typing import Annotated

from kubectl_lastapplied.cli.flags import Text, Texts, flag
from kubectl_lastapplied.cli.kubectl_syntax import seconds
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.readiness.options import WaitOptions
from kubectl_lastapplied.core.readiness.ready_when import ReadyWhen
from kubectl_lastapplied.write.options import WriteOptions

_FOREVER = 7 * 24 * 3600


@frozen
class WaitFlags:
    wait: Annotated[bool, flag("--wait", "Wait until all is ready, and the deleted gone.")] = False
    ready_when: Annotated[
        Texts, flag("--ready-when", "Like Database:status.phase=Running.", "KIND:PATH=VALUE")
    ] = None
    timeout: Annotated[
        Text, flag("--timeout", "For readiness (5m), a delete or a CRD (60s).", "TIME")
    ] = None

    def options(self, *, is_dry: bool, is_implied: bool = False) -> WaitOptions | None:
        """None if nothing is to be awaited."""
        tests = tuple(map(ReadyWhen.parse, self.ready_when or ()))
        is_wanted = self.wait or is_implied
        if tests and not is_wanted:
            raise UsageError("--ready-when needs --wait")
        if is_dry or not is_wanted:
            return None
        return WaitOptions(self._seconds(WaitOptions.timeout), tests)

    @property
    def write_timeout(self) -> float:
        return self._seconds(WriteOptions.timeout)

    def _seconds(self, default: float) -> float:
        return default if self.timeout is None else seconds("--timeout", self.timeout) or _FOREVER
