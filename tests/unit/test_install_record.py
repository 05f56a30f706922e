"""Which input the record of an unfinished install is about, and who has built on it."""

import pytest

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.install_record import InstallRecord
from kubectl_lastapplied.core.model.ref import Ref
from tests.support.objects import config_map, secret

HERE = {"namespace": "shop"}


def applied(obj, created="2030-01-01T00:00:00Z"):
    text = annotation.encode(annotation.record(obj, "shop"))
    metadata = obj["metadata"] | HERE | {"creationTimestamp": created}
    return annotation.with_annotation(obj | {"metadata": metadata}, annotation.LAST_APPLIED, text)


def refs(names):
    return [Ref.of(config_map(each, HERE)) for each in names.split()]


def record_of(*objects):
    lives = list(map(applied, objects))
    found = list(map(Ref.of, lives))
    record = InstallRecord.new("shop", found).with_attempt("now", found, lives, refs("seed"))
    return InstallRecord.of(applied(record.manifest, "2030-01-02T00:00:00Z"))


@pytest.mark.parametrize(
    ("objects", "hooks", "expected"),
    [
        ("a x y", "seed", True),
        ("x", "seed", False),
        ("a b x y", "renamed", True),
        ("a", "renamed", True),
        ("a x", "other", False),
    ],
)
def test_the_input_that_it_is_about(objects, hooks, expected):
    record = record_of(*map(config_map, "abc"))
    assert record.is_about(refs(objects), refs(hooks)) is expected


@pytest.mark.parametrize(
    ("objects", "hook_created", "expected"),
    [
        ([applied(config_map(v="1"))], "2030-01-01T00:00:00Z", False),
        ([applied(config_map(v="1"))], "2030-01-03T00:00:00Z", True),
        ([applied(config_map(v="2"))], None, True),
        ([config_map(metadata=HERE, v="2"), applied(config_map("unlisted"))], None, False),
    ],
)
def test_another_run_is_told_by_what_it_left(objects, hook_created, expected):
    hooks = [applied(secret(), hook_created)] if hook_created else []
    assert record_of(config_map(v="1")).is_overtaken(objects, hooks) is expected


def test_a_secrets_values_leave_no_trace():
    one, two, other = (
        record_of(secret(**e)).manifest for e in ({"k": "1"}, {"k": "2"}, {"j": "1"})
    )
    assert one == two != other
