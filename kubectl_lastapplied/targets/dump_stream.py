"""The objects in a JSON dump of any size, without ever holding it."""

import codecs
import json
import re
from collections.abc import Iterator
from functools import partial
from typing import IO

import ijson

from kubectl_lastapplied.core.model.errors import InputError
from kubectl_lastapplied.core.model.values import Json, Live, as_list, dig

_CHUNK_BYTES = 64 * 1024
_UNESCAPED_QUOTE = re.compile(rb'"(?<=[^\\]")')


class JsonDump:
    """Remembers a file's layout, so that a second reading takes one pass."""

    def __init__(self, name: str, encoding: str) -> None:
        self._name = name
        self._encoding = encoding
        self._kinds: set[str] | None = None
        """Those of the file's top-level values."""
        self._has_huge_integer = False

    def objects(self, stream: IO[bytes]) -> Iterator[Live]:
        name, count = self._name, 0
        try:
            for count, each in enumerate(self._items(stream), 1):
                parts = dig(each, "apiVersion"), dig(each, "kind"), dig(each, "metadata", "name")
                if not all(part and isinstance(part, str) for part in parts):
                    problem = f"object {count} lacks apiVersion, kind or metadata.name"
                    raise InputError(name, problem)
                yield each
        except (ijson.JSONError, ValueError):
            # The parser's own words quote the text, which may be a Secret's.
            raise InputError(name, f"not valid JSON, or cut short, after {count} objects") from None
        if not count:
            raise InputError(name, "it holds no Kubernetes object")

    def _items(self, stream: IO[bytes]) -> Iterator[Json]:
        # kubectl says that it is a List only after the items, and a file may hold several.
        if self._kinds is None:
            self._kinds = self._top_kinds(stream)
        kinds = self._kinds
        if len(kinds) > 1 or not all(kind.endswith("List") for kind in kinds):
            return (each for value in self._at(stream, "") for each in _items_of(value))
        if kinds <= {"List"}:
            return self._at(stream, "items.item")
        typed = {"apiVersion": next(self._at(stream, "apiVersion"), ""), "kind": min(kinds)}
        return (_item_of(typed, each) for each in self._at(stream, "items.item"))

    def _top_kinds(self, stream: IO[bytes]) -> set[str]:
        """A mistake in the file is left for the reading of the items, which says how far it got."""
        kinds = set[str]()
        try:
            kinds.update(map(str, self._at(stream, "kind")))
        except (ijson.JSONError, ValueError) as error:
            if "integer overflow" in str(error) and not self._has_huge_integer:
                self._has_huge_integer = True
                return self._top_kinds(stream)
        return kinds

    def _at(self, stream: IO[bytes], prefix: str) -> Iterator[Json]:
        stream.seek(0)
        chunks: Iterator[bytes] = iter(partial(stream.read, _CHUNK_BYTES), b"")
        if self._encoding != "utf-8":
            chunks = codecs.iterencode(codecs.iterdecode(chunks, self._encoding), "utf-8")
        # The server spells a CRD's `maximum` of 2**63-1 as 9223372036854776000. ijson reads that
        # only in its slower mode, where a fraction is a Decimal.
        is_exact = self._has_huge_integer
        values: Iterator[Json] = ijson.items(
            ijson.from_iter(_with_whole_strings(chunks)),
            prefix,
            use_float=not is_exact,
            multiple_values=True,
        )
        return (json.loads(json.dumps(v, default=float)) for v in values) if is_exact else values


def _with_whole_strings(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Joins the chunks inside a long string, which the parser would scan again for each one."""
    held = bytearray()
    for chunk in chunks:
        held += chunk
        if _UNESCAPED_QUOTE.search(chunk):
            yield bytes(held)
            held.clear()
    yield bytes(held)


def _items_of(value: Json) -> list[Json]:
    if not str(dig(value, "kind")).endswith("List") or "items" not in value:
        return [value]
    return [_item_of(value, each) for each in as_list(value["items"])]


def _item_of(holder: Json, item: Json) -> Json:
    """The server's own lists leave out the type of their items."""
    typed = {"apiVersion": holder.get("apiVersion"), "kind": holder["kind"].removesuffix("List")}
    return typed | item if isinstance(item, dict) else item
