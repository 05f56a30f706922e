"""The flags of the commands that can wait for readiness."""

from typing import Annotated

from kubectl_lastapplied.cli.flags import Texts, flag
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.readiness.options import WaitOptions
from kubectl_lastapplied.core.readiness.ready_when import ReadyWhen


@frozen
class WaitFlags:
    wait: Annotated[bool, flag("--wait", "Wait until all is ready, and the deleted gone.")] = False
    ready_when: Annotated[
        Texts, flag("--ready-when", "Like Database:status.phase=Running.", "KIND:PATH=VALUE")
    ] = None

    def options(
        self, timeout: float | None, *, is_dry: bool, is_implied: bool = False
    ) -> WaitOptions | None:
        """None if nothing is to be awaited. `timeout` is None unless --timeout was given."""
        tests = tuple(map(ReadyWhen.parse, self.ready_when or ()))
        is_wanted = self.wait or is_implied
        if tests and not is_wanted:
            raise UsageError("--ready-when needs --wait")
        if is_dry or not is_wanted:
            return None
        return WaitOptions(timeout or WaitOptions.timeout, tests)
