"""Flags as kubectl users type them reach the cluster with their meaning."""

from tests.support.objects import config_map


def test_short_flags_joined_to_each_other_and_to_values(user):
    user.write("tree/deep/one.yaml", config_map(size="1"))
    user.write("elsewhere", user.lab.config("default"))
    user.run("apply", "-Rf", "tree", "--kubeconfig", "elsewhere", f"-n{user.namespace}")

    assert user.live("cm/settings")["data"] == {"size": "1"}
    for form in ("-o=json", "-ojson", "--output=json"):
        assert user.run("view", form, "cm", "settings").json["data"] == {"size": "1"}


def test_bare_dry_run_writes_nothing_and_takes_no_word(user):
    run = user.run("apply", "--dry-run", "-f", user.file(config_map()))
    assert run.lines == ["configmap/settings created (dry run)"]
    assert user.live("cm/settings") is None


def test_a_boolean_takes_a_value_and_the_last_one_counts(user):
    user.apply(config_map(size="1"))
    user.kubectl("patch", "cm/settings", "-p", '{"data": {"size": "2"}}')

    user.apply(config_map(size="3"), "--overwrite=false", code=1)
    assert user.live("cm/settings")["data"] == {"size": "2"}
    user.apply(config_map(size="3"), "--overwrite=false", "--overwrite")
    assert user.live("cm/settings")["data"] == {"size": "3"}
