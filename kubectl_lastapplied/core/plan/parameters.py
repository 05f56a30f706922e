"""The query parameters of a write."""

from kubectl_lastapplied.core.model.frozen import frozen


@frozen
class WriteParameters:
    manager: str
    dry_run: bool = False
    validation: str | None = None

    @property
    def query(self) -> dict[str, str | None]:
        return {
            "fieldManager": self.manager,
            "dryRun": "All" if self.dry_run else None,
            "fieldValidation": self.validation,
        }
