"""Which differences from the last-applied configuration count as drift."""

from kubectl_lastapplied.core.model.fields import may_have
from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.model.paths import Path, Pattern, is_within, spell
from kubectl_lastapplied.core.model.schema import Schema


@frozen
class DriftFilter:
    """Which differences count, as --ignore, --ignore-manager and --all-managers say."""

    paths: tuple[Pattern, ...] = ()
    managers: tuple[str, ...] = ()
    all_managers: bool = False

    def ignores(self, path: Path, manager: str | None) -> bool:
        return manager in self.managers or any(is_within(path, each) for each in self.paths)

    def notes(self, schemas: list[Schema]) -> list[str]:
        """Names each ignored path that none of these kinds has, and so is likely mistyped."""
        return [
            f"--ignore {spell(pattern)} names no field of the kinds that were compared"
            for pattern in self.paths
            if schemas and not any(may_have(schema, pattern) for schema in schemas)
        ]
