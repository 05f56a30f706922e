"""The commands, as the parser, the help and completion know them."""

import importlib
import inspect
from collections.abc import Callable
from typing import NamedTuple, cast

from kubectl_lastapplied.cli.flag_groups import Flag, flags_of

_A_FILE = "FILE"
_BY_FILE = "(-f FILE | -k DIR)"
_BY_SET = "--applyset NAME"
_BY_NAME = ("(TYPE/NAME... | TYPE NAME...)", "TYPE[,TYPE...] (-l LABELS | --all)")


class Verb(NamedTuple):
    location: str
    """The module beside this one, and the function in it. A run loads only its own."""
    usages: tuple[str, ...]

    @property
    def function(self) -> Callable[..., int]:
        module, name = self.location.split(".")
        return cast(
            Callable[..., int], getattr(importlib.import_module(f".{module}", __package__), name)
        )

    @property
    def description(self) -> str:
        return inspect.cleandoc(str(self.function.__doc__))

    @property
    def summary(self) -> str:
        return self.description.partition("\n")[0]

    @property
    def takes_names(self) -> bool:
        return "names" in inspect.signature(self.function).parameters

    @property
    def takes_a_file(self) -> bool:
        """Whether its argument is a file's name, and not an object's."""
        return self.usages == (_A_FILE,)

    @property
    def flags(self) -> list[Flag]:
        return flags_of(self.function)


VERBS = {
    "view": Verb("view.view", (*_BY_NAME, _BY_FILE, f"{_BY_SET} [--revision N]")),
    "export": Verb(
        "export.export", ("[TYPE[,TYPE...]] [-l LABELS] [-A]", _BY_NAME[0], _BY_FILE, _BY_SET)
    ),
    "set": Verb("set_.set_", (_BY_FILE,)),
    "edit": Verb("edit.edit", (*_BY_NAME, _BY_FILE)),
    "forget": Verb(
        "forget.forget",
        (
            *(f"{each} --field PATH" for each in (*_BY_NAME, _BY_FILE)),
            f"{_BY_SET} (TYPE/NAME... | --all)",
        ),
    ),
    "diff": Verb(
        "diff.diff",
        (
            f"[--three-way] {_BY_FILE}",
            *(f"--drift {each}" for each in (*_BY_NAME, _BY_FILE, _BY_SET)),
            f"{_BY_SET} --from-revision N [--to-revision N]",
        ),
    ),
    "accept": Verb("drift.accept", (*_BY_NAME, _BY_FILE, _BY_SET)),
    "revert": Verb("drift.revert", (*_BY_NAME, _BY_FILE, _BY_SET)),
    "plan": Verb("plan.plan", (_BY_FILE,)),
    "apply": Verb("apply.apply", (_BY_FILE,)),
    "undo": Verb("undo.undo", (_A_FILE,)),
    "status": Verb("status.status", ("[-A]", _BY_SET, *_BY_NAME, _BY_FILE)),
    "history": Verb("sets.history", (_BY_SET, "[-A] [--since TIME]")),
    "rollback": Verb("sets.rollback", (f"{_BY_SET} [--to-revision N]",)),
    "test": Verb("sets.test", (_BY_SET,)),
    "delete": Verb("sets.delete", (_BY_SET,)),
    "adopt": Verb("adopt.adopt", ("RELEASE [--applyset NAME]",)),
    "audit": Verb("audit.audit", ("[TYPE[,TYPE...]] [-l LABELS] [-A]", _BY_NAME[0], _BY_FILE)),
    "completion": Verb("completion.completion", ("[--install DIR]",)),
}
