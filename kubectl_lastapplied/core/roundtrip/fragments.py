"""New pieces of YAML for a person to edit, written by ruamel.yaml in a document's own style."""

import io
import json
import re
import textwrap
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.emitter import RoundTripEmitter
from ruamel.yaml.representer import RoundTripRepresenter

from kubectl_lastapplied.core.model.values import Json
from kubectl_lastapplied.core.roundtrip.outline import Node, Outline
from kubectl_lastapplied.core.text.scalars import needs_quotes


@dataclass(frozen=True)
class Quoted:
    """A string that keeps the quotes its predecessor had."""

    text: str
    quote: str


@dataclass(frozen=True)
class Indentation:
    mapping: int = 2
    dash: int = 0

    @classmethod
    def of(cls, outline: Outline) -> "Indentation":
        found: dict[str, int] = {}
        pending: list[Node] = [outline.root]
        while pending and len(found) < 2:
            parent = pending.pop(0)
            for entry in parent.entries:
                if entry.value.is_block_collection:
                    pending.append(entry.value)
                    if parent.kind == "map":
                        inner = outline.column(entry.value.entries[0].start)
                        found.setdefault(entry.value.kind, inner - outline.column(entry.start))
        return cls(found.get("map", 2), found.get("list", 0))


def _style_for(text: str) -> str | None:
    lines = text.removesuffix("\n").split("\n")
    if "\n" not in text:
        return '"' if needs_quotes(text) or not text.isprintable() else None
    has_plain_edges = lines[0][:1].strip() and lines[-1].strip()
    is_printable = all(line.replace("\t", " ").isprintable() for line in lines)
    return "|" if has_plain_edges and is_printable else '"'


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def string(self, value: str | Quoted) -> Any:
        text = value.text if isinstance(value, Quoted) else value
        style = _style_for(text)
        if isinstance(value, Quoted):
            style = value.quote if text.isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)

    def null(self, value: None) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:null", json.dumps(value))


_Representer.add_representer(str, _Representer.string)
_Representer.add_representer(Quoted, _Representer.string)
_Representer.add_representer(type(None), _Representer.null)


class _Emitter(RoundTripEmitter):
    # Past 128 characters, a key would be written as `? key`; an annotation's can have 317.
    MAX_SIMPLE_KEY_LENGTH = 500


def with_quoted_lines(value: Json) -> Json:
    """Quotes multi-line strings, where a block would swallow the comment or blank lines after."""
    if isinstance(value, dict):
        return {key: with_quoted_lines(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_quoted_lines(item) for item in value]
    return Quoted(value, '"') if isinstance(value, str) and "\n" in value else value


def literal_with(text: str, old: str, new: str, newline: str) -> str | None:
    """A `|` scalar's text with other lines under the same header, if that header suits them."""
    header, *body = text.split("\n")
    was, now = (each.removesuffix("\n").split("\n") for each in (old, new))
    written = dict(zip(was, (line.removesuffix("\r") for line in body), strict=False))
    margin = next((raw.removesuffix(line) for line, raw in written.items() if line.strip()), None)
    has_indicator = re.match(r"[^#]*\|[-+]?[1-9]", header)
    is_suited = (
        len(old) - len(old.rstrip("\n")) == len(new) - len(new.rstrip("\n"))
        and new.replace("\t", " ").replace("\n", " ").isprintable()
        and new.rstrip("\n").rpartition("\n")[2].strip()
        and (has_indicator or not new.lstrip("\n")[0].isspace())
    )
    if margin is None or not is_suited:
        return None
    lines = [written.get(line, line and margin + line) for line in now]
    return newline.join([header.removesuffix("\r"), *lines])


def block_yaml(value: Json, indentation: Indentation) -> str:
    """A map or list in block style and its own key order, with no final newline."""
    writer = YAML()
    writer.Representer = _Representer
    writer.Emitter = _Emitter
    writer.width = 2**30
    writer.indent(indentation.mapping, indentation.dash + 2, indentation.dash)
    stream = io.StringIO()
    writer.dump(value, stream)
    lines = stream.getvalue().removesuffix("\n").split("\n")
    if isinstance(value, list):
        lines = [line.removeprefix(" " * indentation.dash) for line in lines]
    return "\n".join(lines)


def indented(text: str, column: int, newline: str) -> str:
    """Indents all lines but the first, which starts at `column` already."""
    text = textwrap.indent(text, " " * column, lambda line: line != "\n")
    return text.removeprefix(" " * column).replace("\n", newline)
