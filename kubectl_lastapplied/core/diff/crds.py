"""What changed between two versions of a CRD, whose schema may run to thousands of lines."""

import json
from collections.abc import Iterator

from kubectl_lastapplied.core.diff.exact import changes_between
from kubectl_lastapplied.core.model.paths import Pattern, Wildcard, spell
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import Object, as_list, as_map, dig, omit, same

_MOST_NAMED = 3
_OPEN = "x-kubernetes-preserve-unknown-fields"


def summary(before: Object, after: Object) -> Iterator[str]:
    """Yields a line for each API version's schema, and for each other change under `versions`."""
    old, new = _versions(before), _versions(after)
    for name in old | new:
        if name not in old or name not in new:
            yield f"version {name}: {'added' if name in new else 'REMOVED'}"
            continue
        for change in changes_between(
            omit(old[name], "schema"), omit(new[name], "schema"), UNKNOWN
        ):
            value = (
                f" is now {json.dumps(change.after)}" if type(change.after) is bool else " changed"
            )
            yield f"version {name}: {spell(change.path)}{value}"
        if parts := _schema_summary(_fields(old[name]), _fields(new[name])):
            yield f"schema of {name}: {', '.join(parts)}"


def is_narrowed(before: Object, after: Object) -> bool:
    """Whether the server would erase something that it stores under the first."""
    old, new = _versions(before), _versions(after)
    for name, version in old.items():
        was, now = _fields(version), _fields(new.get(name, {}))
        if name not in new or any(
            path not in now or (rules.get(_OPEN) and not now[path].get(_OPEN))
            for path, rules in was.items()
        ):
            return True
    return False


def _versions(definition: Object) -> dict[str, Object]:
    return {each.get("name"): each for each in as_list(dig(definition, "spec", "versions"))}


def _fields(version: Object) -> dict[Pattern, Object]:
    """Each field that a version's schema describes, with its own rules."""

    def walk(node: Object, path: Pattern) -> Iterator[tuple[Pattern, Object]]:
        held = {(*path, name): child for name, child in as_map(node.get("properties")).items()}
        each = [key for key in ("items", "additionalProperties") if isinstance(node.get(key), dict)]
        yield path, omit(node, "properties", *each)
        for below, child in (held | {(*path, Wildcard()): node[key] for key in each}).items():
            yield from walk(as_map(child), below)

    return dict(walk(as_map(dig(version, "schema", "openAPIV3Schema")), ()))


def _schema_summary(old: dict[Pattern, Object], new: dict[Pattern, Object]) -> list[str]:
    removed = [path for path in old if path not in new and path[:-1] in new]
    added = [path for path in new if path not in old and path[:-1] in old]
    changed = [path for path in old if path in new and not same(old[path], new[path])]
    ruled = [p for p in changed if omit(old[p], "description") != omit(new[p], "description")]
    named = ", ".join(map(spell, removed[:_MOST_NAMED])) + (", …" if removed[_MOST_NAMED:] else "")
    counts = [
        (len(removed), f"REMOVED ({named})"),
        (len(added), "added"),
        (len(ruled), "with other rules"),
        (len(changed) - len(ruled), "described anew"),
    ]
    return [f"{n} field{'' if n == 1 else 's'} {words}" for n, words in counts if n]
