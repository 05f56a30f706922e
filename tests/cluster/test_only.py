"""--only picks one object out of the files."""

import pytest

from tests.support.objects import config_map, secret

IN_SET = ("--prune", "--applyset=shop")


def test_one_object_is_applied_and_stays_in_its_set(user):
    user.apply([config_map("one", a="1"), config_map("two", a="1")], *IN_SET)
    labels = user.live("cm/one")["metadata"]["labels"]
    elsewhere = config_map("one", {"namespace": "elsewhere"}, a="3")
    files = [config_map("one", a="2"), config_map("two", a="2"), secret("one"), elsewhere]
    user.apply(files, "--only=ConfigMap/one", "-n", user.namespace)
    assert [user.live(f"cm/{name}")["data"]["a"] for name in ("one", "two")] == ["2", "1"]
    assert user.live("cm/one")["metadata"]["labels"] == labels and not user.live("secret/one")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("apply -f input.yaml --only=configmap/typo", "the input has no configmap/typo"),
        ("apply -f input.yaml --only=", "--only takes KIND/NAME"),
        ("apply -f input.yaml --only=configmap/settings --prune --all", "--prune would delete"),
        ("revert cm/settings --only=configmap/settings", "out of -f or -k"),
    ],
)
def test_what_it_cannot_mean_is_refused(user, words, message):
    user.file(config_map())
    assert message in user.run(*words.split(), code=1).err
    assert user.live("cm/settings") is None
