"""A field path has one spelling, read and written."""

import pytest

from kubectl_lastapplied.core.model import paths
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.paths import Item

DNS = Item((("port", "53"), ("protocol", "UDP")))


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("spec.replicas", ("spec", "replicas")),
        ("args[0]", ("args", 0)),
        ("grid[1][20]", ("grid", 1, 20)),
        ("data.0", ("data", "0")),
        ("spec.ports[port=53,protocol=UDP].targetPort", ("spec", "ports", DNS, "targetPort")),
        ('labels["app.kubernetes.io/name"]', ("labels", "app.kubernetes.io/name")),
        ('["a.b"].c', ("a.b", "c")),
        ('data[""]', ("data", "")),
        ('data["*"]', ("data", "*")),
        (r'data["say \"é\"\n\\"]', ("data", 'say "é"\n\\')),
        ("env[name=MODE][1].value", ("env", Item((("name", "MODE"),), 1), "value")),
        ("mounts[mountPath=/var/a.b]", ("mounts", Item((("mountPath", "/var/a.b"),)))),
        ('env[name="a,b=c] d"]', ("env", Item((("name", "a,b=c] d"),)))),
        ('env["x.y"=""]', ("env", Item((("x.y", ""),)))),
    ],
)
def test_a_path_reads_and_writes_the_same(text, path):
    assert paths.parse(text) == path
    assert paths.spell(path) == text


@pytest.mark.parametrize(
    ("loose", "spelled"),
    [(".spec.a", "spec.a"), ('spec["a"]', "spec.a"), ('env[name="A"][0]', "env[name=A]")],
)
def test_looser_spellings_are_read(loose, spelled):
    assert paths.spell(paths.parse(loose)) == spelled


@pytest.mark.parametrize(
    "text",
    [
        "",
        ".",
        "a.",
        "a..b",
        "a b",
        "a[",
        "a[]",
        "a[-1]",
        "a[k=]",
        "a[k=v,]",
        r'a["\x"]',
        "a/b",
        "a.*",
    ],
)
def test_anything_else_is_a_usage_error(text):
    with pytest.raises(UsageError):
        paths.parse(text)


@pytest.mark.parametrize(
    ("pattern", "covers"),
    [
        ("spec", True),
        ("spec.ports[port=53]", True),
        ("spec.ports[protocol=UDP,port=53].name", True),
        ("spec.ports[*].name", True),
        ("*.*.*.name", True),
        ("spec.port", False),
        ("spec.ports[port=5]", False),
        ("spec.ports[port=53][1]", False),
        ("spec.*.name", False),
        ("spec.ports[*].name.more", False),
    ],
)
def test_a_pattern_covers_what_it_names_and_all_below(pattern, covers):
    path = ("spec", "ports", DNS, "name")
    assert paths.is_within(path, paths.parse_pattern(pattern)) is covers
