"""Adding up what the inspection of one source finds."""

from kubectl_lastapplied.core.audit.inspection import Inspected
from kubectl_lastapplied.core.audit.result import Audit, Unreadable
from kubectl_lastapplied.core.audit.scan import Scan, type_of
from kubectl_lastapplied.core.config.helm import HelmRelease
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref


class Tally:
    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self.unreadable: dict[str, Failure] = {}
        """What could not be read: a type, an API version or an object."""
        self.fixed: dict[str, Inspected] = {}
        """By uid, until they are added. A fix is reported even after Ctrl-C."""
        self._found = Audit(scans=[scan])
        self._gaps: dict[tuple[str, str], dict[str, None]] = {}

    def add(self, inspected: Inspected) -> None:
        self.fixed.pop(inspected.uid, None)
        self._found.origins[inspected.origin] += 1
        self._found.findings += inspected.findings
        self.scan.unchecked.update(inspected.unchecked)
        for check, cause in inspected.skipped:
            self.gap("could not run", cause, check)

    def gap(self, effect: str, cause: str, *checks: str) -> None:
        """Notes that these checks, if they were asked for, lacked something."""
        for check in (each for each in checks if each in self.scan.settings.checks):
            self._gaps.setdefault((effect, cause), {})[check] = None
            self.scan.weakened.add(check)

    def of_helm(
        self, key: tuple[str, str], release: HelmRelease | Failure | None
    ) -> HelmRelease | Failure | None:
        """Notes a record that is damaged, once. One that may not be read is only unchecked."""
        if isinstance(release, Failure) and release.code != "Forbidden":
            self.unreadable[f"Helm release {key[1]} in {key[0]}"] = release
        return release

    def fail(self, ref: Ref, type_name: str, *errors: Failure) -> None:
        for error in errors:
            # A request fails alike for every object of the type.
            self.unreadable[ref.described if error.code is Code.INTERNAL else type_name] = error
            self.scan.unread.add(type_of(ref.label))

    def so_far(self) -> Audit:
        """Takes copies, since other threads may still be at work."""
        found, context = Audit(), self.scan.context
        found.add(self._found)
        found.findings += [f for each in list(self.fixed.values()) for f in each.findings]
        found.unreadable = [
            Unreadable.of(context, *each) for each in sorted(self.unreadable.copy().items())
        ]
        found.notes = [
            f"{', '.join(sorted(checks))} {effect}, {cause}"
            for (effect, cause), checks in sorted(self._gaps.copy().items())
        ]
        return found
