"""libyaml's parser and emitter, which a PyYAML built from source may lack."""

from collections.abc import Callable, Iterable
from typing import Any

import yaml

from kubectl_lastapplied.core.model.errors import Code, Failure


def parser(text: str) -> Callable[[], Any]:
    """A function that gives the text's next event at each call."""
    _require()
    return yaml.CBaseLoader(text).get_event


def emit(events: Iterable[yaml.Event]) -> str:
    """The text of the events, with no line folded."""
    _require()
    text: str = yaml.emit(events, Dumper=yaml.CDumper, allow_unicode=True, width=-1)
    return text


def _require() -> None:
    """Fails without libyaml. PyYAML's own parser does not accept the same text as kubectl's."""
    if not yaml.__with_libyaml__:
        raise Failure(
            Code.PROGRAM_FAILED,
            "PyYAML is installed without libyaml; reinstall it from a wheel, "
            "or build it with libyaml's headers present",
        )
