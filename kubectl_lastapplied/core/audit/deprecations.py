"""API versions that are deprecated: Kubernetes' own from a table, and a CRD's from its words."""

import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple, Self

from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.values import Object, as_list, dig


class Release(NamedTuple):
    major: int
    minor: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"v?([1-9])\.([0-9]{1,3})(\.[0-9]+([-+][\w.+-]+)?)?", text)
        if not match:
            raise UsageError(f'--target-version is a release such as 1.32 or v1.32.4, not "{text}"')
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


class Deprecation(NamedTuple):
    words: str
    removed_in: Release | None = None


KNOWN_UP_TO = Release(1, 37)


@cache
def built_in() -> dict[tuple[str, str], Deprecation]:
    """Reads the table of removals, by API version and kind."""
    found: dict[tuple[str, str], Deprecation] = {}
    for line in files(__package__).joinpath("api_removals.tsv").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            number, api_version, kinds, replacement = line.split("\t")
            release = Release.parse(number)
            verb = "is removed" if release <= KNOWN_UP_TO else "is planned for removal"
            words = f"{api_version} {verb} in {release}; use {replacement}".removesuffix("; use -")
            found |= {(api_version, kind): Deprecation(words, release) for kind in kinds.split()}
    return found


def from_warning(text: str) -> Deprecation:
    """Reads what a server says of a version. Of its own, it also says when they go."""
    match = re.search(r"is deprecated in v[\d.]+\+, unavailable in v(\d+)\.(\d+)\+", text)
    return Deprecation(text, Release(int(match[1]), int(match[2])) if match else None)


def warning_for(definition: Object, version: str) -> str | None:
    """Returns the warning that a server would give for this version of a CRD."""
    spec = definition.get("spec")
    versions = as_list(dig(spec, "versions"))
    served = {str(dig(each, "name")): each for each in versions if dig(each, "served")}
    if not dig(served.get(version), "deprecated"):
        return None
    if own := served[version].get("deprecationWarning"):
        return str(own)
    group, kind = dig(spec, "group"), dig(spec, "names", "kind")
    current = [name for name, each in served.items() if not each.get("deprecated")]
    best = max([version, *current], key=maturity)
    instead = f"; use {group}/{best} {kind}" if best != version else ""
    return f"{group}/{version} {kind} is deprecated{instead}"


@cache
def maturity(version: str) -> tuple[int, ...]:
    match = re.fullmatch(r"(?:.*/)?v(\d+)(?:(alpha|beta)(\d+))?", version)
    if not match:
        return ()
    return ("alpha", "beta", None).index(match[2]), int(match[1]), int(match[3] or 0)
