"""Reading dumps in every shape, small and large, with no cluster."""

import json

import ijson
import pytest
import yaml

from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.local.sources import Inputs
from kubectl_lastapplied.targets.dump_reader import DumpReader
from tests.support.objects import config_map


def listed(objects):
    return {"apiVersion": "v1", "items": objects, "kind": "List", "metadata": {}}


def typed(objects):
    items = [{key: each[key] for key in ("metadata", "data")} for each in objects]
    return {"kind": "ConfigMapList", "apiVersion": "v1", "items": items}


def as_yaml(*documents):
    return yaml.dump_all(documents, Dumper=yaml.CSafeDumper, allow_unicode=True)


SHAPES = {
    "list": lambda objects: json.dumps(listed(objects), indent=4, ensure_ascii=False),
    "typed list": lambda objects: json.dumps(typed(objects)),
    "lines": lambda objects: "\n".join(map(json.dumps, objects)),
    "two lists": lambda objects: json.dumps(listed(objects[:2])) + json.dumps(listed(objects[2:])),
    "mixed": lambda objects: json.dumps(listed(objects[:-1])) + json.dumps(objects[-1]),
    "yaml": lambda objects: as_yaml(listed(objects)),
    "yaml lists": lambda objects: as_yaml(listed(objects[:2]), listed(objects[2:-1]), objects[-1]),
}


def maps(size):
    texts = {f"text{n}": "é" * min(size, 5000) for n in range(0, size, 5000)}
    return [config_map(f"m{n}", **texts, list="a\n\n- b\nitems:\n- c\n") for n in range(5)]


def read(tmp_path, data):
    (tmp_path / "dump").write_bytes(data)
    return list(DumpReader(Inputs((str(tmp_path / "dump"),))).objects(pytest.fail))


@pytest.mark.parametrize("size", [1, 300_000])
@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_objects(tmp_path, shape, encoding, end, size):
    objects = maps(size)
    assert read(tmp_path, SHAPES[shape](objects).replace("\n", end).encode(encoding)) == objects


@pytest.mark.parametrize("size", [1, 300_000])
def test_numbers_past_int64_are_read_and_fractions_stay_floats(tmp_path, size):
    objects = [*maps(size), config_map() | {"maximum": 9223372036854776000, "minimum": 0.1}]
    *_, last = got = read(tmp_path, SHAPES["list"](objects).encode())
    assert got[:-1] == objects[:-1] and last["minimum"] == 0.1
    assert float(last["maximum"]) == 2.0**63


def test_neither_format_is_held_to_a_manifests_limits(tmp_path):
    assert len(read(tmp_path, SHAPES["list"](maps(500_000) * 14).encode())) == 70
    assert (tmp_path / "dump").stat().st_size > 64 * 1024**2
    assert len(read(tmp_path, SHAPES["yaml"](maps(2_000_000)).encode())) == 5


@pytest.mark.parametrize("piece", ["x", '"', '\\"'])
def test_a_long_string_reaches_the_parser_in_one_piece(tmp_path, monkeypatch, piece):
    sizes, from_iter = [], ijson.from_iter
    monkeypatch.setattr(
        ijson, "from_iter", lambda chunks: from_iter(sizes.append(len(c)) or c for c in chunks)
    )
    objects = [config_map(text=piece * 2**21), config_map("next")]
    assert read(tmp_path, SHAPES["list"](objects).encode()) == objects
    assert len(sizes) < 10


def test_a_dump_that_is_cut_short_gives_what_it_has_and_quotes_nothing(tmp_path):
    *objects, failure = read(tmp_path, SHAPES["list"](maps(300_000)).encode()[:-400_000])
    assert len(objects) == 4 and failure.message.endswith("cut short, after 4 objects")


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"\x1f\x8b\x08", "unpack it first"),
        (json.dumps({"padding": "x" * 2**20}).encode(), "no Kubernetes object"),
        (json.dumps(listed([*maps(300_000), 7])).encode(), "object 6 lacks apiVersion"),
        (SHAPES["yaml"](maps(300_000)).replace("name: m4", "name: [").encode(), "not valid YAML"),
    ],
    ids=range(4),
)
def test_what_is_no_dump_is_named(tmp_path, data, problem):
    failure = read(tmp_path, data)[-1]
    assert isinstance(failure, Failure) and problem in failure.message
