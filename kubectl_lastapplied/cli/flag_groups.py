"""Sharing flags among commands: a dataclass parameter stands for one flag for each field."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from kubectl_lastapplied.cli.invocation import Invocation

Group = TypeVar("Group")


def flattened(verb: Callable[..., int]) -> type:
    """A dataclass with a field for each of the verb's own flags, then for each of its groups'.

    Typer reads flags from one flat signature, and this class's constructor has it.
    """
    groups = _groups_of(verb)
    _invocation, *declared = _parameters_of(verb)
    flags = [each for each in declared if each.name not in groups]
    for group in groups.values():
        flags += _parameters_of(group)
    fields = [
        (flag.name, flag.annotation)
        if flag.default is flag.empty
        else (flag.name, flag.annotation, flag.default)
        for flag in flags
    ]
    return dataclasses.make_dataclass(
        verb.__name__,
        fields,
        namespace={"__doc__": verb.__doc__},
        kw_only=True,
        eq=False,
        repr=False,
    )


def call(verb: Callable[..., int], invocation: Invocation, /, **values: Any) -> int:
    """Runs the verb with the flags that were given, each group's gathered in its dataclass."""
    groups = {name: gathered(group, values) for name, group in _groups_of(verb).items()}
    own = {each.name: values[each.name] for each in _parameters_of(verb) if each.name in values}
    return verb(invocation, **(own | groups))


def gathered(group: type[Group], values: dict[str, Any]) -> Group:
    """An instance of the group, from those of the values that are its flags."""
    names = {each.name for each in _parameters_of(group)}
    return group(**{name: value for name, value in values.items() if name in names})


def _groups_of(verb: Callable[..., int]) -> dict[str, Any]:
    _invocation, *declared = _parameters_of(verb)
    return {p.name: p.annotation for p in declared if dataclasses.is_dataclass(p.annotation)}


def _parameters_of(function: Callable[..., object]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())
