"""A command's flags, from its parameters. A named tuple among them stands for a group of them."""

import inspect
from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from typer.models import OptionInfo

from kubectl_lastapplied.cli.invocation import Invocation

Group = TypeVar("Group")
_LARGEST_NUMBER = 999


class Parameter(NamedTuple):
    name: str
    annotation: Any
    default: object


class Flag:
    """One flag, as it is declared for Typer.

    Typer's own command would take longer to build than a tab press takes to answer.
    """

    def __init__(self, parameter: Parameter) -> None:
        kind, info = get_args(parameter.annotation)
        self.name, self.default, self._info = parameter.name, parameter.default, info
        # In an annotation, Typer takes its first argument for a name.
        self.names: list[str] = [info.default, *info.param_decls]
        self.help, self.metavar, self.section = str(info.help), info.metavar, info.rich_help_panel
        self.is_switch, self.is_required = kind is bool, self.default is inspect.Parameter.empty
        self.repeats = False
        while get_origin(kind) not in (None, Literal):
            self.repeats |= get_origin(kind) is list
            kind = get_args(kind)[0]
        self._type = kind

    @property
    def choices(self) -> dict[str, object]:
        """The values that it takes, by their spelling. Empty if it takes any."""
        kind = self._type
        if get_origin(kind) is Literal:
            return {str(each): each for each in get_args(kind)}
        return {str(each.value): each for each in kind} if issubclass(kind, Enum) else {}

    @property
    def numbers(self) -> range | None:
        """The numbers that it takes, or None if it takes text."""
        lowest, highest = self._info.min or 0, self._info.max or _LARGEST_NUMBER
        return range(lowest, highest + 1) if self._type is int else None


def parameters_of(verb: Callable[..., int]) -> list[Parameter]:
    """Lists the verb's own parameters, and then those of its groups."""
    own = [each for each in _declared(verb) if not _is_group(each.annotation)]
    return own + [
        Parameter(name, annotation, group._field_defaults[name])
        for group in _groups_of(verb).values()
        for name, annotation in group.__annotations__.items()
    ]


def flags_of(verb: Callable[..., int]) -> list[Flag]:
    declared = parameters_of(verb)
    return [Flag(each) for each in declared if isinstance(get_args(each.annotation)[1], OptionInfo)]


def call(verb: Callable[..., int], invocation: Invocation, /, **values: Any) -> int:
    """Runs the verb with the flags that were given, each group's gathered in its tuple."""
    groups = {name: gathered(group, values) for name, group in _groups_of(verb).items()}
    own = {each.name: values[each.name] for each in _declared(verb) if each.name in values}
    return verb(invocation, **(own | groups))


def gathered(group: type[Group], values: dict[str, Any]) -> Group:
    """An instance of the group, from those of the values that are its flags."""
    return group(**{name: values[name] for name in group.__annotations__ if name in values})


def _groups_of(verb: Callable[..., int]) -> dict[str, Any]:
    return {p.name: p.annotation for p in _declared(verb) if _is_group(p.annotation)}


def _is_group(annotation: object) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, tuple)


def _declared(verb: Callable[..., int]) -> Iterator[Parameter]:
    _invocation, *declared = inspect.signature(verb).parameters.values()
    return (Parameter(each.name, each.annotation, each.default) for each in declared)
