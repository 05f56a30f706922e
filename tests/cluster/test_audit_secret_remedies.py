"""The remedy for a Secret changes none of its values, and later applies still work."""

import pytest

from kubectl_lastapplied.core.model.values import with_metadata
from tests.support.auditing import run_remedy
from tests.support.by_hand import audit, patch
from tests.support.objects import config_map, secret
from tests.support.user import LAST_APPLIED

LOGIN = secret(word="dummy-one", spare="dummy-two")


@pytest.mark.parametrize(
    ("maker", "tool"), [("apply", ["lastapplied"]), ("apply", []), ("create", ["lastapplied"])]
)
def test_a_secrets_dropped_key_still_goes_after_the_remedy(user, maker, tool):
    user.kubectl(maker, "-f", user.file(LOGIN))
    patch(user, "secret/login", {"stringData": {"word": "dummy-rotated"}})
    if maker == "apply":
        patch(user, "secret/login", {"stringData": {"token": "dummy"}}, "--field-manager=script")
    before = user.live("secret/login")["data"]
    [finding] = audit(user, "secrets", "--fail-on=info", "--skip=drift")["findings"]
    run_remedy(user, finding)
    assert user.live("secret/login")["data"] == before

    user.kubectl(*tool, "apply", "--server-side", "-f", user.file(secret(word="dummy-rotated")))
    live = user.live("secret/login")
    assert live["data"] == {key: value for key, value in before.items() if key != "spare"}
    # For kubectl's own apply, the server refills the annotation with the values.
    assert (LAST_APPLIED in live["metadata"].get("annotations", {})) == (not tool)


def test_a_secret_stays_in_its_applyset(user):
    in_set = ("--prune", "--applyset=configmaps/release", "-n", user.namespace)
    user.apply([LOGIN, config_map()], *in_set)
    labels = user.live("secret/login")["metadata"]["labels"]
    user.kubectl("apply", "-f", user.file(with_metadata(LOGIN, labels=labels)))
    # The set's parent and its revisions give no finding.
    [finding] = audit(user, "secrets,cm", "--all-managers")["findings"]
    run_remedy(user, finding)
    assert "secret/login pruned" in user.apply(config_map(), *in_set).out
