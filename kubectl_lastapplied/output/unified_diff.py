"""`diff -f`: the annotation against the file, as a unified diff, a JSON Patch or in a viewer."""

import re
from collections import defaultdict

import jsonpatch

from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Json, Mask, Object, dig
from kubectl_lastapplied.core.outcome import FileDiff, Outcome
from kubectl_lastapplied.core.text.dump import in_key_order, to_json, to_yaml
from kubectl_lastapplied.core.text.line_diff import hunks
from kubectl_lastapplied.local.programs import show_in_viewer
from kubectl_lastapplied.output.console import LINE_COLORS, Console, printable
from kubectl_lastapplied.output.formats import Format, JsonList
from kubectl_lastapplied.output.report import identity

_ESCAPE = re.compile(r"\\(?:(n)(?!\"$)( ?)|.)")
_QUOTED_VALUE = re.compile(r'( *)(?:- )*(?:[^"\']*?: |- )"(?:[^"\\]|\\.)*+"')


def _file_name(ref: Ref) -> str:
    """As kubectl diff names them."""
    return ".".join([ref.api_version.replace("/", "."), ref.kind, ref.namespace, ref.name])


def _lines(config: Object | None, as_json: bool) -> list[str]:
    if config is None:
        return []
    if as_json:
        return to_json(in_key_order(config)).split("\n")
    return [part for line in to_yaml(config)[:-1].split("\n") for part in _unfolded(line)]


def _unfolded(line: str) -> list[str]:
    """Splits a quoted text at its line ends. One with control characters cannot be a block."""
    if len(line) < 200 or "\\n" not in line or not (match := _QUOTED_VALUE.fullmatch(line)):
        return [line]

    def continued(escape: re.Match[str]) -> str:
        return f"\\n\\\n{match[1]}  " + ("\\ " if escape[2] else "") if escape[1] else escape[0]

    return _ESCAPE.sub(continued, line).split("\n")


class Unified(Format):
    def __init__(self, console: Console, *, as_json: bool) -> None:
        super().__init__(console)
        self._as_json = as_json

    def show(self, outcome: Outcome) -> None:
        if not isinstance(diff := outcome.payload, FileDiff):
            return
        name = printable(_file_name(outcome.ref))
        old = "/dev/null" if diff.last_applied is None else f"{diff.sides[0]}/{name}"
        new = "/dev/null" if diff.config is None else f"{diff.sides[1]}/{name}"
        paint = self.console.paint
        lines = [paint(f"--- {old}\n+++ {new}", None, bold=True)]
        before, after = (_lines(side, self._as_json) for side in (diff.last_applied, diff.config))
        lines += [paint(line, LINE_COLORS.get(line[0])) for line in hunks(before, after)]
        self.console.print("\n".join(lines))


class Viewer(Format):
    def __init__(self, console: Console, command: str, *, as_json: bool) -> None:
        super().__init__(console)
        self._command = command
        self._as_json = as_json
        self._sides: dict[str, dict[str, str]] = defaultdict(dict)

    def show(self, outcome: Outcome) -> None:
        if isinstance(diff := outcome.payload, FileDiff):
            name = _file_name(outcome.ref) + (".json" if self._as_json else ".yaml")
            for side, config in zip(diff.sides, (diff.last_applied, diff.config), strict=True):
                self._sides[side][name] = "".join(f"{t}\n" for t in _lines(config, self._as_json))

    def finish(self, error: Failure | None) -> None:
        if error is None and any(self._sides.values()):
            show_in_viewer(self._command, self._sides)


class Patches(JsonList):
    def item(self, outcome: Outcome) -> Json:
        diff = outcome.payload if isinstance(outcome.payload, FileDiff) else FileDiff({}, {})
        before, after = diff.last_applied or {}, diff.config or {}
        return {
            **identity(outcome.ref),
            "patch": [
                _with_whole_masks(each, after)
                for each in jsonpatch.JsonPatch.from_diff(before, after, optimization=False)
            ],
        }

    def alone(self, item: Json) -> Json:
        return item["patch"]


def _with_whole_masks(operation: Object, after: Object) -> Object:
    """A changed Secret value is one operation with a mask, not a change to the mask's label."""
    holder = operation["path"].rpartition("/")[0]
    keys = [key.replace("~1", "/").replace("~0", "~") for key in holder.split("/")[1:]]
    value = dig(after, *keys)
    return {"op": "replace", "path": holder, "value": value} if type(value) is Mask else operation
