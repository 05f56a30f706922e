"""The real kubectl as the oracle for reading text, and as a reader of what we print."""

import json
import random
import re

import pytest

from kubectl_lastapplied.core.text.dump import to_json, to_yaml
from tests.support import yaml_samples
from tests.support.objects import CustomKind
from tests.support.user import LAST_APPLIED, User


@pytest.fixture(scope="module")
def kind(lab, tmp_path_factory):
    kind = CustomKind()
    owner = User(lab, tmp_path_factory.mktemp("kind"))
    owner.apply(kind.definition)
    return kind


def document(kind, name, spec_lines):
    head = f"apiVersion: {kind.group}/v1\nkind: Kettle\nmetadata: {{name: {name}}}\nspec:\n"
    return head + "".join(f"  {line}\n" for line in spec_lines)


def recorded(run, *files):
    """The annotation of each object, as the server would store it."""
    flags = [f"--filename={file}" for file in files]
    items = run("apply", *flags, "--dry-run=server", "--validate=false", "-o=json").json["items"]
    return [item["metadata"]["annotations"][LAST_APPLIED] for item in items]


def assert_same_bytes(user, *files):
    ours, theirs = recorded(user.run, *files), recorded(user.kubectl, *files)
    if user.kubectl("version", "--client", "-o=json").json["clientVersion"]["goVersion"] < "go1.22":
        short = {r"\u0008": r"\b", r"\u000c": r"\f"}  # Older Go had no short form for these two.
        theirs = [re.sub(r"\\(u....|.)", lambda m: short.get(m[0], m[0]), text) for text in theirs]
    # In pieces, so that a failure shows the value rather than 100 kB.
    assert [text.split(",") for text in ours] == [text.split(",") for text in theirs]
    return [json.loads(text, parse_int=int64_or_float)["spec"] for text in theirs]


def int64_or_float(digits):
    """Go prints a float below 1e21 without an exponent."""
    return int(digits) if -(2**63) <= int(digits) < 2**63 else float(digits)


def test_the_table_of_values_is_kubectls(user, kind):
    tables = [yaml_samples.SCALARS, yaml_samples.MAPS]
    files = []
    for number, table in enumerate(tables):
        lines = [f"k{index:03}: {text}" for index, text in enumerate(table)]
        files.append(user.write(f"{number}.yaml", document(kind, f"t{number}", lines)))
    for spec, table in zip(assert_same_bytes(user, *files), tables, strict=True):
        assert json.dumps([*spec.values()]) == json.dumps([*table.values()], sort_keys=True)


@pytest.mark.parametrize("seed", range(2))
def test_scalars_and_keys_mean_the_same(user, kind, seed):
    generator = random.Random(seed)
    values = [f"k{index}: {yaml_samples.plain_scalar(generator)}" for index in range(4000)]
    texts = (yaml_samples.plain_scalar(generator) for _ in range(3000))
    # kubectl refuses a null key, and one that fits an unsigned but not a signed integer.
    texts = [text for text in texts if text.lower() != "null" and not is_unsigned(text)]
    keys = [f"k{index}: {{{text} : 1}}" for index, text in enumerate(texts)]
    files = [user.write(f"{n}.yaml", document(kind, n, v)) for n, v in [("v", values), ("k", keys)]]
    assert [len(spec) for spec in assert_same_bytes(user, *files)] == [len(values), len(keys)]


def is_unsigned(text):
    try:
        return 2**63 <= int(text.replace("_", ""), 0) < 2**64
    except ValueError:
        return False


@pytest.mark.parametrize("seed", range(2))
def test_kubectl_reads_what_we_print_and_records_the_same_bytes(user, kind, seed):
    generator = random.Random(seed)
    spec = {f"k{index}": yaml_samples.value(generator) for index in range(1000)}
    files = [
        user.write("a.yaml", to_yaml(kind.resource("a", **spec))),
        user.write("b.json", to_json(kind.resource("b", **spec))),
        user.write("c.json", json.dumps(kind.resource("c", **spec))),
    ]
    for read_back in assert_same_bytes(user, *files):
        assert read_back == spec


def test_odd_json_and_a_last_line_without_an_end_give_the_same_bytes(user, kind):
    odd = r'[1.0, -0.0, -0, 1E2, 1e21, 1e-7, 9223372036854775808, 1e19, "\ud800", "\udc00\ud800a"]'
    as_json = json.dumps(kind.resource("a", x="@")).replace('"@"', odd)
    last = b"  z: |\n    end"
    files = user.write("a", as_json), user.write("b", document(kind, "b", []).encode() + last)
    assert assert_same_bytes(user, *files)[1]["z"] == "end\n"
