"""The stored form of revisions, and what is concluded from them."""

import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

from kubectl_lastapplied.core.config import revisions
from kubectl_lastapplied.core.config.revisions import INDEX, Index, Revision, Snapshot
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.plan import history
from tests.support.objects import config_map, secret

SAMPLE = Path(__file__).parents[1] / "samples" / "revisions-v1.json"
PARENT = Ref("v1", "Secret", "prod", "shop")
KEY = ("", "ConfigMap", "prod", "settings")
_ENDINGS = {
    "+": {"status": "succeeded"},
    "-": {"status": "failed"},
    "?": {},
    "u": {"status": "succeeded", "undone": True},
    "r": {"status": "failed", "restores": 1},
}


def index(endings, **fields):
    """One revision for each character."""
    made = [Revision(n, "", "run", f"digest {n}", **_ENDINGS[e]) for n, e in enumerate(endings, 1)]
    return Index(made, **{"last": len(made), **fields})


def numbers(found):
    return [each.number for each in found]


def test_version_1_still_opens():
    parent, *slots = json.loads(SAMPLE.read_text())
    stored = Index.on(parent)
    first, second = (revisions.unpacked(e, [slots[n] for n in e.slots]) for e in stored.revisions)

    assert [(e.number, e.is_good, e.cause) for e in stored.revisions] == [
        (1, True, "first"),
        (2, True, None),
    ]
    assert first.manifests == [config_map(mode="a"), secret(password="not-a-real-one")]
    assert ("", "Secret", "stored", "login") in first.created
    assert second.leftovers == [("", "Secret", "stored", "login")]


@pytest.mark.parametrize(
    "fields", [{"limit": "1"}, {"revisions": [{}]}, {"revisions": 1}, {"x": 1}]
)
def test_a_damaged_index_is_an_error(fields):
    text = json.dumps({"version": 1, **fields})
    with pytest.raises(Failure, match="damaged"):
        Index.on(config_map(metadata={"annotations": {INDEX: text}}))


def test_a_large_revision_needs_all_of_its_own_parts():
    (revision,) = index("+").revisions
    snapshot = Snapshot(
        [config_map(a=random.Random(1).randbytes(10**6).hex())], [KEY], [], [], ["hash"]
    )
    parts = revisions.packed(revision, snapshot)
    first, second = (revisions.slot_with(part, PARENT, "id", None) for part in parts)

    assert revisions.unpacked(revision, [first, second]) == snapshot
    for asked, slots, cause in [
        (revision, [first, None], "has lost"),
        (revision, [second, first], "damaged"),
        (replace(revision, run="another"), [first, second], "damaged"),
    ]:
        with pytest.raises(Failure, match=cause):
            revisions.unpacked(asked, slots)


@pytest.mark.parametrize(
    ("kind", "namespace", "is_stored"),
    [
        ("Secret", "", True),
        ("Secret", "prod", True),
        ("Secret", "b", False),
        ("ConfigMap", "", False),
    ],
)
def test_where_a_secrets_values_are_stored(kind, namespace, is_stored):
    metadata = {"namespace": namespace, "annotations": {"kapp.k14s.io/original": "hunter2"}}
    stored = revisions.for_revision(
        secret("login", metadata, a="hunter2"), PARENT._replace(kind=kind)
    )
    assert ("hunter2" in json.dumps(stored)) == is_stored


def test_the_digest_ignores_order_and_secret_values():
    def digest(*manifests):
        return revisions.digest_of(list(manifests), PARENT)

    assert digest(config_map(), secret(a="1")) == digest(secret(a="2"), config_map())
    assert digest(config_map(a="1")) != digest(config_map(a="2"))


@pytest.mark.parametrize(
    ("endings", "limit", "kept"),
    [
        ("+++", 2, [2, 3]),
        ("++--", 2, [1, 2, 3, 4]),
        ("-+-r", 1, [1, 2, 4]),
        ("+---", 2, [1, 3, 4]),
        ("+u-", 1, [1, 3]),
        ("++", 0, []),
        ("--", 1, [2]),
    ],
)
def test_the_limit_spares_the_last_success(endings, limit, kept):
    assert numbers(index(endings, limit=limit).trimmed().revisions) == kept


@pytest.mark.parametrize(
    ("endings", "target"),
    [
        ("++", 1),
        ("++-", 2),
        ("+-?+", 1),
        ("+u+", 1),
        ("++r", 1),
        ("+", 0),
        ("++u", 0),
        ("-+", 0),
        ("", 0),
    ],
)
def test_the_default_target(endings, target):
    if target:
        assert history.default_target(index(endings), list).number == target
    else:
        with pytest.raises(Failure, match="--to-revision"):
            history.default_target(index(endings), list)


@pytest.mark.parametrize(("endings", "found"), [("++", [2]), ("++-u", [2, 3, 4]), ("-?", [1, 2])])
def test_the_revisions_that_a_member_may_be_at(endings, found):
    assert numbers(history.in_effect(index(endings))) == found


CREATED, ADOPTED, NEITHER = Snapshot([], [KEY]), Snapshot([], [], [KEY]), Snapshot([])


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([NEITHER, CREATED], True),
        ([CREATED, ADOPTED], True),
        ([ADOPTED, CREATED], False),
        ([None, CREATED], None),
        ([NEITHER], None),
    ],
)
def test_the_newest_word_on_a_member_counts(later, expected):
    assert history.was_created_by(KEY, later) is expected


@pytest.mark.parametrize(
    ("name", "expected"), [("secrets", 2), ("count/secrets", 2), ("pods", None)]
)
def test_room_in_a_quota(name, expected):
    quota = {"status": {"hard": {name: "5"}, "used": {name: "3"}}}
    assert history.room_in(quota, "Secret") == expected
