"""Label selectors, for choosing among manifests. The server chooses among live objects."""

import re
from typing import NamedTuple

from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.values import Object, as_map, dig

_KEY = r"[A-Za-z0-9][-\w./]*"
_REQUIREMENT = regex(
    rf"\s*(?:!\s*(?P<absent>{_KEY})|(?P<key>{_KEY})\s*(?:"
    r"(?P<operator>==|=|!=)\s*(?P<value>[-\w.]*)"
    r"|(?P<order>[<>])\s*(?P<number>-?\d{1,18})"
    r"|(?<=\s)(?P<membership>in|notin)\s*\((?P<values>[-\w.,\s]*)\))?)\s*",
    re.ASCII,
)


class Selector(NamedTuple):
    requirements: tuple[re.Match[str], ...]

    @classmethod
    def parse(cls, text: str) -> "Selector":
        parts = re.split(r",(?![^()]*\))", text) if text.strip() else []
        matches = [_REQUIREMENT.fullmatch(part) for part in parts]
        if not all(matches):
            raise UsageError(f"-l {text}: not a label selector; write it like app=web,tier!=db")
        return cls(tuple(filter(None, matches)))

    def matches(self, obj: Object) -> bool:
        labels = as_map(dig(obj, "metadata", "labels"))
        return all(_holds(requirement, labels) for requirement in self.requirements)


def _holds(requirement: re.Match[str], labels: Object) -> bool:
    if requirement["absent"]:
        return labels.get(requirement["absent"]) is None
    label = labels.get(requirement["key"])
    if requirement["operator"]:
        return bool(label == requirement["value"]) != (requirement["operator"] == "!=")
    if requirement["membership"]:
        listed = label in [value.strip() for value in requirement["values"].split(",")]
        return listed == (requirement["membership"] == "in")
    if requirement["order"]:
        if not re.fullmatch(r"-?[0-9]{1,18}", str(label)):
            return False
        difference = int(str(label)) - int(requirement["number"])
        return difference > 0 if requirement["order"] == ">" else difference < 0
    return label is not None
