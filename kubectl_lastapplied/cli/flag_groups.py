"""Sharing flags among commands: a dataclass parameter stands for one flag for each field."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

from kubectl_lastapplied.cli.invocation import Invocation


def flattened(command: Callable[..., int], invocation: Invocation) -> Callable[..., int]:
    """The command as Typer wants it. Its first parameter takes the invocation."""
    declared = list(inspect.signature(command).parameters.values())[1:]
    groups: dict[str, Any] = {
        p.name: p.annotation for p in declared if dataclasses.is_dataclass(p.annotation)
    }
    flags = [
        flag.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for each in [p for p in declared if p.name not in groups]
        + [p for p in declared if p.name in groups]
        for flag in (_fields_of(groups[each.name]) if each.name in groups else [each])
    ]

    def call(**values: Any) -> int:
        for name, group in groups.items():
            values[name] = group(**{f.name: values.pop(f.name) for f in _fields_of(group)})
        return command(invocation, **values)

    call.__annotations__ = {flag.name: flag.annotation for flag in flags}
    call.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    return call


def _fields_of(group: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(group).parameters.values())
