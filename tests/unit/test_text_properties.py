"""Seeded properties of rewriting and commenting, over layouts that nobody thought of."""

import json
import random
import re

import pytest

from kubectl_lastapplied.core.config import comments
from kubectl_lastapplied.core.config.comments import Stored, spelled_paths
from kubectl_lastapplied.core.edit.buffer import EditDocument
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import same
from kubectl_lastapplied.core.roundtrip.comments import comments_in, with_comments
from kubectl_lastapplied.core.roundtrip.rewrite import rewritten
from kubectl_lastapplied.core.text.dump import to_yaml
from tests.support.layouts import HEAD, RandomWriter, manifest_of, random_object, randomly_changed

SEEDS = range(100)
REMARKS = ["# why", "#tight", "# a: b", '## é😀 "q" <&>', "#", "# - x # y", "# ---", "#\ttab"]


def written(rng, **options):
    value = random_object(rng)
    sections = RandomWriter(rng, **options).sections(value)
    text = "".join(sections.values())
    text = text.rstrip("\r\n") if rng.random() < 0.2 else text
    assert same(manifest_of(text).value, value), text
    return value, sections, text


def random_comments(rng, value):
    paths = sorted(spelled_paths(value, UNKNOWN))
    slots = [(path, rng.choice(["above", "beside" if path else "below"])) for path in paths]
    return {
        slot: tuple(rng.sample(REMARKS, 1 if slot[1] == "beside" else rng.randint(1, 2)))
        for slot in rng.sample(slots, 5)
    }


def all_lines(found):
    return sorted(line for lines in found.values() for line in lines)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_change_reads_back_and_leaves_other_fields_text_alone(seed):
    rng = random.Random(seed)
    value, sections, text = written(rng)
    for key in ("part0", "part1", "part2", "part3"):
        changed = {**value, key: randomly_changed(rng, value[key])}
        result = rewritten(manifest_of(text), changed, UNKNOWN)
        assert same(manifest_of(result).value, changed)
        position = list(sections).index(key)
        assert result.startswith("".join(list(sections.values())[:position]))
        after = "".join(list(sections.values())[position + 1 :])
        assert result.rstrip("\r\n").endswith(after.rstrip("\r\n"))
        assert ("\r\n" in text) == ("\r\n" in result) == (not re.search("[^\r]\n", result))
        notes = re.findall(r"# note \d+", result)
        assert len(notes) == len(set(notes))


def written_with(rng, word):
    """The first random layout that has the word in it."""
    while True:
        value, _, text = written(rng)
        if matches := list(re.finditer(rf"\b{word}\b", text)):
            return value, text, matches


@pytest.mark.parametrize("seed", SEEDS)
def test_setting_one_plain_value_changes_one_line(seed):
    value, text, matches = written_with(random.Random(seed), "blue")
    for match in matches:
        expected = text[: match.start()] + "green" + text[match.end() :]
        assert rewritten(manifest_of(text), manifest_of(expected).value, UNKNOWN) == expected
    assert rewritten(manifest_of(text), value, UNKNOWN) == text


@pytest.mark.parametrize("seed", range(60))
def test_a_change_among_anchors_reads_back(seed):
    rng = random.Random(seed)
    text = HEAD + (
        "spec:\n  a: &a\n    b: &b [1, &c two]\n    d: &d {e: *c}\n"
        "  f:\n  - <<: *a\n    d: 1\n  - *b\n  - &g\n    <<: [*d, *a]\n  h: {<<: *g, a: *d}\n"
    )
    for _ in range(3):
        manifest = manifest_of(text)
        changed = {**manifest.value, "spec": randomly_changed(rng, manifest.value["spec"])}
        text = rewritten(manifest, changed, UNKNOWN)
        assert same(manifest_of(text).value, changed)


@pytest.mark.parametrize("seed", range(60))
def test_write_back_brings_the_edit_and_keeps_what_only_the_file_has(seed):
    rng = random.Random(seed)
    value, sections, text = written(rng)
    manifest = manifest_of(text)
    recorded = {**value, "part2": randomly_changed(rng, value["part2"])}
    stored = Stored({("part1", "above"): ("# cluster",)})
    page = EditDocument(Ref.of(value), UNKNOWN, recorded, stored, manifest, as_json=False)
    edit = {"part1": randomly_changed(rng, value["part1"])}
    saved = rewritten(manifest_of(page.opening.text), recorded | edit, UNKNOWN) + "# typed\n"
    result = page.written_back(manifest, page.opening, page.version_of(manifest_of(saved)))
    assert same(manifest_of(result).value, value | edit)
    assert sections["part0"] in result and sections["part2"] in result
    assert "# typed" in result and "# cluster" not in result


@pytest.mark.parametrize("seed", range(40))
def test_a_change_to_json_stays_json(seed):
    rng = random.Random(seed)
    value = random_object(rng)
    indent = rng.choice([None, 2, 4, "\t"])
    changed = {**value, "part1": randomly_changed(rng, value["part1"])}
    result = rewritten(manifest_of(json.dumps(value, indent=indent)), changed, UNKNOWN)
    assert same(json.loads(result), changed)
    assert ("\n" in result) == (indent is not None)


@pytest.mark.parametrize("seed", SEEDS)
def test_comments_round_trip_through_the_annotation_the_buffer_and_view(seed):
    rng = random.Random(seed)
    value = random_object(rng)
    wanted = random_comments(rng, value)
    live = json.loads(json.dumps(comments.store(value, Stored(wanted), pytest.fail)))
    stored = comments.read(live, pytest.fail)
    assert stored.comments == wanted

    page = EditDocument(Ref.of(value), UNKNOWN, value, stored, None, as_json=False)
    for text in (page.opening.text, with_comments(to_yaml(value), value, UNKNOWN, wanted)):
        assert same(manifest_of(text).value, value)
        found = comments_in(text, value, UNKNOWN)
        assert all_lines(found) == all_lines(wanted)
        # `- key: value` is one line for two fields, so there a comment may move to the other.
        for (path, position), lines in wanted.items():
            if "[" not in path and path not in ("", "apiVersion"):
                assert set(lines) <= {
                    *found.get((path, position), ()),
                    *found.get((path, "above"), ()),
                }
        assert with_comments(text, value, UNKNOWN, found) == text
        again = with_comments(with_comments(text, value, UNKNOWN, {}), value, UNKNOWN, found)
        assert comments_in(again, value, UNKNOWN) == found


@pytest.mark.parametrize("seed", SEEDS)
def test_comments_in_any_layout_are_found_kept_and_replaced(seed):
    rng = random.Random(seed)
    value, _, text = written(rng)
    found = comments_in(text, value, UNKNOWN)
    assert all_lines(found) == sorted(re.findall(r"# note \d+", text))
    assert with_comments(text, value, UNKNOWN, found) == text
    wanted = random_comments(rng, value)
    result = with_comments(text, value, UNKNOWN, wanted)
    assert same(manifest_of(result).value, value)
    assert all_lines(comments_in(result, value, UNKNOWN)) == all_lines(wanted)
