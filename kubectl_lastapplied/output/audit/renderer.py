"""What the audit's formats have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from kubectl_lastapplied.core.audit.findings import Finding, Severity
from kubectl_lastapplied.core.audit.result import Audit, id_of
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.output.console import Console
from kubectl_lastapplied.output.report import applicable, identity


@dataclass(frozen=True)
class Renderer(ABC):
    console: Console
    audit: Audit
    threshold: Severity | None
    """The least severity that fails."""
    error: Failure | None
    """What ended the run as a whole."""

    @abstractmethod
    def render(self) -> None:
        """Prints the audit."""


def fields_of(finding: Finding) -> Object:
    """A finding under the names that scripts know."""
    return {
        "id": id_of(finding),
        **identity(finding.ref),
        "context": finding.context,
        "check": finding.check,
        "severity": finding.severity.word,
        "path": finding.path,
        "message": finding.message,
        "remedy": finding.remedy,
        **applicable(
            advice=finding.advice,
            manager=finding.manager,
            time=finding.time,
            diff=finding.diff,
            valueHash=finding.value_hash,
            fixed=finding.fixed or None,
            baseline=finding.standing,
            reason=finding.reason,
        ),
        **(finding.values or {}),
    }
