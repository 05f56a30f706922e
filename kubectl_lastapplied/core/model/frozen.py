"""Dataclasses that cost little to define."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

Fields = TypeVar("Fields")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[Fields]) -> type[Fields]:
    """Makes a dataclass that mypy holds frozen, and that compares by identity.

    A frozen dataclass compiles six methods on import, and this one. With all that a run loads, the
    difference is an eighth of the time of a run on one object.
    """
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or dataclass would work one out, slowly.
    return dataclass(cls, eq=False, repr=False)
