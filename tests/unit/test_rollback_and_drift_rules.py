"""What an old manifest may not do, and what --keep-drift makes of a field."""

import pytest

from kubectl_lastapplied.core.diff.exact import Action, Row
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.values import MISSING, Mask
from kubectl_lastapplied.core.plan import drift
from kubectl_lastapplied.core.plan.rollback import held_back
from tests.support.objects import config_map, secret
from tests.support.running import job

FAILED = {"type": "Failed", "status": "True"}
ROTATED = secret() | {"data": {"a": "bmV3"}}


@pytest.mark.parametrize(
    ("config", "live", "choice", "note"),
    [
        (config_map(), None, None, None),
        (job("once"), job("once") | {"status": {"conditions": [FAILED]}}, None, "would run again"),
        (secret(a="new"), ROTATED, None, None),
        (secret(a="old"), ROTATED, "restore", None),
        (secret(a="old"), ROTATED, "keep", "its newer data.a"),
        (secret(a=Mask()), ROTATED, "keep", "does not store its values"),
    ],
)
def test_what_is_held_back(config, live, choice, note):
    step = held_back(config, live, choice)
    assert note in step.notes[0] if note else step is None


@pytest.mark.parametrize(
    ("config", "live", "message"),
    [
        (secret(a="old"), ROTATED, "data.a had another value"),
        (secret(revoked="old"), ROTATED, "data.revoked had another value"),
        (secret(a=Mask()), None, "it is gone"),
    ],
)
def test_what_stops_a_rollback(config, live, message):
    with pytest.raises(Failure, match=message):
        held_back(config, live, None)


def row(last_applied, live, file, action=Action.OVERWRITE):
    return Row(("data", "a"), action, last_applied, live, file, file, "kubectl-edit", None)


@pytest.mark.parametrize(
    ("field", "is_kept"),
    [
        (row("1", "hot", "1"), True),
        (row("1", MISSING, "1"), True),
        (row("1", "hot", "2"), False),
        (row("1", "hot", MISSING), False),
        (row(MISSING, "hot", "2"), False),
        (row(Mask(), "hot", "1"), False),
        (row("1", "1", "2", Action.SET), False),
    ],
)
def test_drift_is_kept_where_the_file_is_unchanged(field, is_kept):
    assert bool(drift.keepable([field])) == is_kept


@pytest.mark.parametrize(
    ("is_secret", "text"),
    [
        (False, 'last applied "1", live "hot", file (not set)'),
        (True, "last applied (masked), live (masked), file (not set)"),
    ],
)
def test_a_conflict_shows_three_values(is_secret, text):
    assert text in drift.conflict([row("1", "hot", MISSING)], is_secret=is_secret).message
