"""A baseline as YAML. A rewrite is made of slices of the old text, so what people wrote stays."""

import difflib
import re
import textwrap
from datetime import date

from kubectl_lastapplied.core.audit.baseline import Baseline, Entry
from kubectl_lastapplied.core.audit.findings import SEVERITIES, Finding, Severity
from kubectl_lastapplied.core.audit.result import Audit, id_of
from kubectl_lastapplied.core.audit.saved import API_VERSION
from kubectl_lastapplied.core.config.manifests import Source
from kubectl_lastapplied.core.model.errors import InputError
from kubectl_lastapplied.core.model.values import Json, Object, as_list, dig
from kubectl_lastapplied.core.text.block_list import block_list
from kubectl_lastapplied.core.text.dump import to_json
from kubectl_lastapplied.core.text.limits import TextError
from kubectl_lastapplied.core.text.scalars import needs_quotes
from kubectl_lastapplied.core.text.yaml_reader import read_yaml

_KIND, _LIST = "AuditBaseline", "findings"
_FIELDS = (
    "id",
    "severity",
    "context",
    "namespace",
    "object",
    "path",
    "valueHash",
    "reason",
    "expires",
)
_OR = " | "
_VALUE = r"""("(?:[^"\\]|\\.)*"|'[^']*'|[^,}#\n]*[^,}#\s])?"""
_MISSPELT_FROM = {"expires": 0.6, "context": 0.8}
"""How alike a name must be. `contact` is a field that people add."""
_NO_ENTRIES = re.compile(rf"^{_LIST}:(?: *\[ *\])?(?P<rest>[ \t]*(?:#.*)?\n)", re.MULTILINE)
EMPTY = f"""\
# Findings that `kubectl lastapplied audit --baseline` accepts.
# Give each a reason, and if you like the last day on which it holds: expires: YYYY-MM-DD
apiVersion: {API_VERSION}
kind: {_KIND}
{_LIST}:
"""


class BaselineFile:
    def __init__(self, name: str, text: str) -> None:
        self._line_end = "\r\n" if "\r\n" in text else "\n"
        self._text = text.replace("\r\n", "\n").removesuffix("\n") + "\n"
        self._source = Source(name, self._text)
        self._block = block_list(self._text, _LIST)
        self.baseline = Baseline(self._entry(*each) for each in self._items())

    def _items(self) -> list[tuple[Json, int]]:
        """Each entry's value and offset. Read one by one, they are under no document's limits."""
        text, block = self._text, self._block
        if block:
            start, end = block.items[0][0], block.items[-1][1]
            text = text[:start] + re.sub("[^\n]", " ", text[start:end]) + text[end:]
        document = self._value(text, 0)
        if dig(document, "kind") != _KIND:
            raise InputError(self._source.name, f"not a baseline: its kind is not {_KIND}")
        if dig(document, "apiVersion") != API_VERSION:
            problem = f"this release reads only baselines of apiVersion {API_VERSION}"
            raise InputError(self._source.name, problem)
        if not isinstance(document.get(_LIST, ""), list | None):
            raise InputError(self._source.name, f"{_LIST} must be a list")
        if not block:
            return [(each, 0) for each in as_list(document[_LIST])]
        return [
            (self._value(block.standing_alone(self._text, each), each[0]), each[0])
            for each in block.items
        ]

    def _value(self, text: str, offset: int) -> Json:
        def refuse(cause: str, at: int) -> None:
            raise TextError(cause.partition(";")[0], at)

        try:
            return read_yaml(text, refuse)
        except TextError as error:
            raise InputError(self._source.place(offset + error.offset), error.cause) from None

    def _entry(self, item: Json, offset: int) -> Entry:
        def refused(problem: str) -> InputError:
            return InputError(self._source.place(offset), problem)

        if not isinstance(dig(item, "id"), str):
            raise refused("an entry needs an id")
        # Other fields are people's own, but a misspelt `expires` would accept for ever.
        for key in item.keys() - _FIELDS:
            for name, likeness in _MISSPELT_FROM.items():
                if difflib.get_close_matches(key.lower(), [name], cutoff=likeness):
                    raise refused(f"unknown field {key}; did you mean {name}?")
        text = {key: "" if item.get(key) is None else str(item[key]) for key in _FIELDS}
        severity = SEVERITIES.get(text["severity"] or Severity.ERROR.word)
        if severity is None:
            raise refused(f"severity is one of {', '.join(SEVERITIES)}")
        try:
            expires = date.fromisoformat(text["expires"].split("T")[0]) if text["expires"] else None
        except ValueError:
            raise refused(f'expires is a date as YYYY-MM-DD, not "{text["expires"]}"') from None
        place = text["context"], text["namespace"], text["object"], text["path"]
        hashes = frozenset(filter(None, text["valueHash"].split(_OR)))
        return Entry(text["id"], *place, severity, text["reason"], expires, hashes)

    def rewritten(self, audit: Audit) -> str:
        """Returns the text with the audit's findings, and without the entries that it saw gone."""
        gone = {each for each in self.baseline.unmatched(audit) if each.has_place}
        new: dict[tuple[str, str], Finding] = {}
        raised: dict[Entry, Severity] = {}
        values: dict[Entry, set[str]] = {}
        for finding in (each for each in audit.findings if not each.fixed):
            entries = self.baseline.entries_for(finding)
            raised |= {e: finding.severity for e in entries if finding.severity > e.severity}
            for entry in entries if finding.value_hash else ():
                values.setdefault(entry, set()).add(finding.value_hash)
            if not entries:
                new[finding.context, id_of(finding)] = finding
        text, block = self._text, self._block
        pieces, position = [], 0
        if block:
            for entry, (start, end) in zip(self.baseline.entries, block.items, strict=True):
                own = "" if entry in gone else text[start:end]
                if entry in raised:
                    own = re.sub(r"(?m)(^[ -]*severity: *)\S+", rf"\1{raised[entry].word}", own)
                if not entry.value_hashes.issuperset(values.get(entry, ())):
                    own = _with_value_hash(own, values[entry])
                pieces += [text[position:start], own]
                position = end
        elif empty := _NO_ENTRIES.search(text):
            pieces, position = [text[: empty.start()], f"{_LIST}:", empty["rest"]], empty.end()
        else:
            problem = f"to be rewritten, it needs a line `{_LIST}:` and each entry after a dash"
            raise InputError(self._source.name, problem)
        added = "".join(_entry_text(each) for each in new.values())
        pieces += [textwrap.indent(added, " " * (block.indent if block else 0)), text[position:]]
        return "".join(pieces).replace("\n", self._line_end)


def _with_value_hash(entry: str, hashes: set[str]) -> str:
    """An entry for several clusters has the hash of each one's value."""
    field = f"valueHash: {_scalar(_OR.join(sorted(hashes)))}"
    changed, count = re.subn(
        rf"""(?m)(^[ -]*|[{{,] *)["']?valueHash["']?: *{_VALUE}""",
        lambda m: m[1] + field + " " * m[0].endswith(" "),
        entry,
        count=1,
    )
    if count:
        return changed
    if re.match(r"[ -]*\{", entry):
        return entry.replace("{", f"{{{field}, ", 1)
    return re.sub(
        r"(?m)^([ -]*)id:.*\n", lambda m: f"{m[0]}{' ' * len(m[1])}{field}\n", entry, count=1
    )


def _entry_text(finding: Finding) -> str:
    fields: Object = {
        "id": id_of(finding),
        "severity": finding.severity.word,
        "context": finding.context,
        "namespace": finding.ref.namespace,
        "object": finding.ref.label,
        "path": finding.path,
        "valueHash": finding.value_hash,
    }
    lines = [f"{key}: {_scalar(value)}" for key, value in fields.items() if value]
    return "- " + "\n  ".join([*lines, "reason:", "expires:"]) + "\n"


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z0-9][\w./=,@\[\]-]*", text, re.ASCII)
    return text if is_plain and not needs_quotes(text) else to_json(text)
