"""Values, streams, warnings and errors in manifest text."""

import json
import random

import pytest

from kubectl_lastapplied.core.config.manifests import Source, decode, read_manifests
from kubectl_lastapplied.core.model.errors import InputError
from kubectl_lastapplied.core.text.dump import to_json, to_yaml
from kubectl_lastapplied.core.text.json_reader import read_json
from kubectl_lastapplied.core.text.yaml_reader import read_yaml
from tests.support import yaml_samples
from tests.support.objects import config_map


def head(name="a"):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n"


A, B, C = head("a"), head("b"), head("c")
JSON_A, JSON_B = json.dumps(config_map("a")), json.dumps(config_map("b"))


def read(content):
    warnings = []
    source = Source("f", decode(content.encode() if isinstance(content, str) else content))
    return [each.value for each in read_manifests(source, warnings.append)], warnings


def exactly(value):
    """Python's == takes True for 1, and 1 for 1.0."""
    return json.dumps(value, sort_keys=True)


@pytest.mark.parametrize(("text", "value"), (yaml_samples.SCALARS | yaml_samples.MAPS).items())
def test_a_value_means_what_it_means_to_kubectl(text, value):
    [obj], _ = read(f"{A}x: {text}\n")
    assert exactly(obj["x"]) == exactly(value)


@pytest.mark.parametrize(("text", "value"), [(r'"\/"', "/"), ("[a?b]", ["a?b"])])
def test_valid_yaml_that_kubectl_refuses_is_read(text, value):
    assert read(f"{A}x: {text}\n")[0][0]["x"] == value


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (f"---\n{A}--- # c\n{B}---#c\n{C}---", "abc"),
        (f"{A}---  \r\n{B}", "ab"),
        (f"---\n---\n# only this\n---\nnull\n---\n~\n---\n{A}", "a"),
        (f"{A}...\n---\n{B}...\n# fine\n", "ab"),
        (f"{A}---\n\ufeff{B}", "ab"),
        (f"{JSON_A}{JSON_B}\n {JSON_A}", "aba"),
        (f"{JSON_A}\n---\n{JSON_B}\n---\n{C}", "abc"),
        (f"{JSON_A} # a comment\n", "a"),
        ("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "a"),
        (json.dumps(config_map("a"), indent="\t"), "a"),
        (f"apiVersion: v1\nkind: List\nitems: [{JSON_A}, {JSON_B}]", "ab"),
        (f"{C}items: [{JSON_A}]", "a"),
        ("apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: a}}]", "a"),
        ("apiVersion: v1\nkind: List\nitems:", ""),
        ("", ""),
    ],
)
def test_a_stream_gives_its_objects_without_a_warning(text, names):
    objects, warnings = read(text)
    found = [(each["apiVersion"], each["kind"], each["metadata"]["name"]) for each in objects]
    assert (found, warnings) == ([("v1", "ConfigMap", name) for name in names], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("text", [f"{A}x: |\n  é😀", f'{JSON_A[:-1]},\n"x": "é😀\\n"}}\n'])
def test_files_are_read_as_editors_save_them(text, line_end, encoding):
    [obj], warnings = read(("\ufeff" + text.replace("\n", line_end)).encode(encoding))
    assert (obj["x"], warnings) == ("é😀\n", [])


@pytest.mark.parametrize(
    ("content", "start", "value"),
    [
        (f"{A}x: 1\nx: 2\n", 'f:5: the key "x" is repeated', 2),
        (f"{B}---\n{A}# {'é😀' * 5000}\nx: 1\n\nx: 2\n", 'f:11: the key "x" is repeated', 2),
        (f"{A}x: 1\nx: 2\n".replace("\n", "\r\n"), 'f:5: the key "x" is repeated', 2),
        (f'{JSON_A[:-1]},\n"x": "}}{{",\n"\\u0078": 2}}', 'f:3: the key "x" is repeated', 2),
        (f"{A}x:\n  on: 1\n  yes: 2\n", 'f:6: the key "true" is repeated', {"true": 2}),
        (f"{A}x: 1\n<<: {{x: 2}}\n", 'f:5: << overrides the earlier key "x"', 2),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_text_that_kubectl_loses_silently_gets_a_warning_with_its_line(content, start, value):
    objects, [warning] = read(content)
    assert warning.startswith(start)
    assert objects[-1]["x"] == value


def test_overriding_a_merged_key_is_no_cause_for_a_warning():
    assert read(f"{A}<<: {{x: 1}}\nx: 2\n")[1] == []


@pytest.mark.parametrize(
    ("text", "start"),
    [
        (f"{A}x: .inf", "f:4: infinity and NaN"),
        (f"{A}x: [.nan]", "f:4: infinity and NaN"),
        (f"{A}~: 1", "f:4: a key must be"),
        (f"{A}[a]: 1", "f:4: a key must be"),
        (f"{A}x: {{{{ .Values.x }}}}", "f:4: a key must be"),
        (f"{A}x: !!int hunter2", "f:4: the value is not a !!int"),
        (f"{A}x: !!binary hunter2", "f:4: the !!binary value"),
        (f"{A}<<: 1", "f:4: << takes a map"),
        (f"{A}x: *hunter2", "f:4: the alias has no anchor"),
        (f"{A}x: &a [*a]", "f:4: the alias has no anchor"),
        (f"{A}x: &a 1\n---\n{B}x: *a", "f:9: the alias has no anchor"),
        (f"{A}x:\n\ty: 1", "f:5: not valid YAML: found character that cannot start any token; in"),
        (f"{A}x: 'hunter2\ny: 1\nz: 1\n", "f:4: not valid YAML"),
        (f"{A}x: [1,\n 2\n\n", "f:4: not valid YAML"),
        (f"{A}hunter2\ny: 1\n", "f:4: not valid YAML"),
        (f"{A}x: ééé\ny: \x01", "f:5: not valid YAML: control characters"),
        (f"{A}--- {JSON_B}", "f:4: only a comment may follow"),
        (f"{A}----\n{B}", "f:4: only a comment may follow"),
        (f"%YAML 1.1\n---\n{A}", "f:1: not valid YAML"),
        (f"{A}---\n# c\n{{}}", "f:6: apiVersion is not set"),
        ("hunter2", "f:1: not a Kubernetes object"),
        (f"[{JSON_A}]", "f:1: not a Kubernetes object"),
        (f"{JSON_A}\n{JSON_B}\n---\n{C}", "f:3: not valid JSON"),
        (f"{JSON_A}\n---\n{B}x: 'open", "f:6: not valid YAML"),
        ('{"a": 1,\n"b": 2\n"c": 3}', "f:3: not valid JSON"),
        (f'{JSON_A[:-1]},\n"x": NaN}}', "f:1: infinity and NaN"),
        ("kind: List\nitems: [{kind: List, items: []}]", "f:1: items[0]: a List cannot hold"),
        ("kind: List\nitems: [1]", "f:1: items[0]: not a Kubernetes object"),
        ("apiVersion: v1\nmetadata: {name: a}", "f:1: kind is not set"),
        ("apiVersion: 1\nkind: A", "f:1: apiVersion must be a string"),
        (A.replace("name", "generateName"), "f:1: metadata.name is not set; generateName"),
        (head("no"), "f:1: metadata.name must be a string"),
        (head("../b"), "f:1: metadata.name may not"),
        (head("a, labels: {v: 1.0}"), "f:1: metadata.labels.v must be a string"),
        (head("a, annotations: {v: on}"), "f:1: metadata.annotations.v must be a string"),
    ],
)
def test_an_error_names_the_line_and_cause_and_quotes_no_value(text, start):
    with pytest.raises(InputError) as raised:
        read(text)
    assert raised.value.message.startswith(start)
    assert "hunter2" not in raised.value.message


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        (f"```yaml\n{A}```", "Markdown fence"),
        (A.replace(": ", ":\xa0", 1), "no-break spaces"),
        (f"%YAML 1.1\n---\n{A}", "% directive"),
    ],
)
def test_a_mistake_from_pasting_is_named(text, hint):
    with pytest.raises(InputError, match=hint):
        read(text)


def test_json_numbers_and_surrogates_are_read_as_go_reads_them():
    text = r'[1.0, -0.0, 1e2, 9223372036854775808, "\ud800", "\ud83d\ude00", "\\ud800"]'
    assert exactly(read_json(text)) == exactly([1, -0.0, 100, 2.0**63, "\ufffd", "😀", r"\ud800"])


@pytest.mark.parametrize("seed", range(4))
def test_what_is_printed_reads_back_the_same(seed):
    generator = random.Random(seed)
    for _ in range(500):
        value = {"x": yaml_samples.value(generator)}
        assert exactly(read_yaml(to_yaml(value), pytest.fail)) == exactly(value)
        assert exactly(read_json(to_json(value))) == exactly(value)


def test_damaged_text_is_read_or_refused_but_never_crashes():
    generator = random.Random(0)
    samples = [f"{A}x: &a {{b: [1, 'c']}}\n<<: *a\nz: |\n  t\n---\n{B}", JSON_A + JSON_B]
    refused = 0
    for _ in range(3000):
        text = generator.choice(samples)
        cut = generator.randrange(len(text))
        try:
            read(text[:cut] + yaml_samples.text(generator) + text[cut + generator.randint(0, 5) :])
        except InputError as error:
            assert error.message.startswith("f:")
            refused += 1
    assert 0 < refused < 3000
