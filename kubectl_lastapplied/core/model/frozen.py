"""Dataclasses that cost little to define."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

Fields = TypeVar("Fields")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[Fields]) -> type[Fields]:
    """Makes a dataclass that mypy holds frozen, and that compares by identity.

    A frozen dataclass compiles six methods on import. This compiles only `__init__`, and only for
    the first instance, which matters because a run on one object is mostly imports.
    """

    def first_init(self: Fields, *values: object, **named: object) -> None:
        twin: type = dataclass(type(cls.__name__, (cls,), {"__doc__": "-"}), eq=False, repr=False)
        compiled = vars(twin)["__init__"]
        type.__setattr__(cls, "__init__", compiled)
        compiled(self, *values, **named)

    cls.__doc__ = cls.__doc__ or cls.__name__  # Or dataclass would work one out, slowly.
    type.__setattr__(cls, "__init__", first_init)
    return dataclass(cls, init=False, eq=False, repr=False)
