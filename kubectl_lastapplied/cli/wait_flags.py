"""The flags of the commands that can wait."""

from dataclasses import replace
from typing import Annotated

from kubectl_lastapplied.cli.flags import ReadyWhenFlag, Text, flag
from kubectl_lastapplied.cli.kubectl_syntax import seconds
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.plan.options import RunOptions, WriteOptions
from kubectl_lastapplied.core.readiness.options import WaitOptions
from kubectl_lastapplied.core.readiness.ready_when import ReadyWhen

_FOREVER = 7 * 24 * 3600


@frozen
class WaitFlags:
    wait: Annotated[
        bool, flag("--wait", "Wait until objects are ready and deletions have finished.")
    ] = False
    ready_when: ReadyWhenFlag = None
    timeout: Annotated[
        Text,
        flag(
            "--timeout",
            "Limit each wait. The default is 5m for readiness or a lock, "
            "and 60s for a deletion or a new CRD.",
            "TIME",
        ),
    ] = None

    def options(self, write: WriteOptions, *, is_implied: bool = False) -> RunOptions:
        tests = tuple(map(ReadyWhen.parse, self.ready_when or ()))
        if tests and not (self.wait or is_implied):
            raise UsageError("--ready-when needs --wait")
        return RunOptions(
            replace(write, timeout=self._seconds(WriteOptions.timeout)),
            wait=WaitOptions(self._seconds(WaitOptions.timeout), tests),
            waits=(self.wait or is_implied) and not write.is_dry,
        )

    def _seconds(self, default: float) -> float:
        return default if self.timeout is None else seconds("--timeout", self.timeout) or _FOREVER
