"""Text surgery on other people's manifests, those too large for an annotation included."""

import difflib
import itertools
import random

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.comments import Stored
from kubectl_lastapplied.core.config.manifests import Source, decode, read_manifests
from kubectl_lastapplied.core.edit.buffer import EditDocument, Version
from kubectl_lastapplied.core.model.fields import children, with_value
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.roundtrip.rewrite import rewritten


def one_line_strings(value, path=()):
    if isinstance(value, str) and len(value) < 40 and not set(value) & set(" \n"):
        yield path
    for step, child in children(value, UNKNOWN).items():
        yield from one_line_strings(child, (*path, step))


def equal_lines(old, new):
    return len(list(itertools.takewhile(bool, map(str.__eq__, old, new))))


def changed_lines(before, after):
    old, new = before.split("\n"), after.split("\n")
    start = equal_lines(old, new)
    end = equal_lines(old[start:][::-1], new[start:][::-1])
    return list(difflib.ndiff(old[start : len(old) - end], new[start : len(new) - end]))


def test_no_change_gives_the_same_text_and_one_field_changes_one_line(corpus):
    files = sorted(corpus.rglob("*.yaml"))
    assert files
    for file in files:
        rng = random.Random(file.name)
        manifests = read_manifests(Source(file.name, decode(file.read_bytes())), print)
        # Each change to an item reads its whole List again, and one List has a megabyte.
        for manifest in manifests[-2:] if manifests[0].within else manifests:
            text, ref = manifest.document.text, Ref.of(manifest.value)
            config = annotation.record(manifest.value, ref.namespace or "default")
            page = EditDocument(ref, UNKNOWN, config, Stored(), manifest, as_json=False)
            shown = page.opening
            assert manifest.within or shown.text == text.removesuffix("\n") + "\n", file
            assert page.written_back(manifest, shown, shown) == text, file

            path = rng.choice([p for p in one_line_strings(manifest.value) if len(p) > 1])
            value = with_value(manifest.value, path, "changed", UNKNOWN)
            result = rewritten(manifest, value, UNKNOWN)
            lines = [line for line in changed_lines(text, result) if line[0] != "?"]
            assert sorted(line[0] for line in lines) == ["+", "-"], (file, path)
            assert any(line[0] == "+" and "changed" in line for line in lines), (file, path)
            assert page.written_back(manifest, shown, Version(value, shown.comments)) == result
