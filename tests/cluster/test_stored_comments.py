"""Comments typed in the editor, or kept from a file, live on beside the annotation."""

import json

import pytest

from tests.support.editors import COMMENTS, Editor, kept_text, sed, stored_comments
from tests.support.objects import config_map, secret, workload

FILE = """\
# Owned by the web team
kind: ConfigMap
apiVersion: v1
metadata:
    name: settings
data:
    # why
    size: 'large'
    colour: "blue"  # brand
"""
REMARK = sed("s/colour: .*/& # typed/")


def shop(*names):
    return workload(container={"env": [{"name": name, "value": "1"} for name in names]}, replicas=2)


def test_typed_comments_come_back_elsewhere_and_outlive_kubectl(user):
    user.kubectl("apply", "-f", user.file(shop("A", "B")))
    recorded = user.last_applied("deploy/shop")
    typing = sed(
        "s/^apiVersion/# top\\n&/",
        "s/^  replicas: 2/  # above\\n& # beside/",
        "s/- name: B/& # bee/",
        "$a # end",
    )
    assert "configured" in Editor(user, typing).edit("deploy/shop").out
    assert user.last_applied("deploy/shop") == recorded
    assert "unchanged" in user.kubectl("apply", "-f", user.file(shop("A", "B"))).out
    assert "unchanged" in user.apply(shop("A", "B")).out
    user.run("diff", "--drift", "deploy/shop")

    user.kubectl("apply", "-f", user.file(shop("B", "A")))
    user.kubectl("apply", "--server-side", "-f", user.file(shop("B", "A")))
    elsewhere = {"HOME": user.folder / "other", "KUBECACHEDIR": user.folder / "other"}
    shown = user.run("view", "deploy/shop", env=elsewhere).out
    assert shown.startswith("# top\napiVersion") and shown.endswith("\n# end\n")
    assert "  # above\n  replicas: 2  # beside\n" in shown
    assert "env:\n        - name: B  # bee\n" in shown.replace("- env", "  env")

    editor = Editor(user, sed("/^ *#/d", "s/ *#.*//"))
    editor.edit("deploy/shop")
    assert editor.body.replace("  annotations: {}\n", "") == shown
    assert stored_comments(user, "deploy/shop") is None


def test_a_files_own_comments_are_shown_but_stay_private(user):
    user.apply(FILE)
    assert stored_comments(user, "cm/settings") is None
    editor = Editor(user, sed("s/^    name: settings/& # why/"))
    editor.edit("-f", "input.yaml")
    assert editor.body == FILE
    assert stored_comments(user, "cm/settings") == {"metadata.name": {"beside": ["# why"]}}
    editor = Editor(user)
    editor.edit("-f", "input.yaml")
    assert editor.body == FILE.replace("settings", "settings  # why")


@pytest.mark.parametrize("verb", ["apply", "set", "edit"])
def test_keep_comments_stores_a_files_own(user, verb):
    user.kubectl("apply", "-f", user.file(FILE))
    editor = Editor(user, sed("s/large/small/"))
    run = user.run(verb, "-f", "input.yaml", "--keep-comments", env={"EDITOR": editor.path})
    assert "configured" in run.out
    shown = user.run("view", "cm/settings").out
    assert shown.startswith("# Owned by the web team\n")
    assert "  colour: blue  # brand\n  # why\n  size: " in shown


def test_keep_comments_follows_the_file_and_spares_what_was_typed(user):
    assert "created" in user.apply(FILE, "--keep-comments").out
    Editor(user, sed("s/^kind: .*/& # typed/")).edit("cm/settings")
    assert "unchanged" in user.apply(FILE, "--keep-comments").out
    assert "unchanged" in user.apply(FILE.replace("# brand", "")).out
    assert "configured" in user.apply(FILE.replace("# brand", ""), "--keep-comments").out
    assert stored_comments(user, "cm/settings").keys() == {"", "data.size", "kind"}


def test_comments_typed_by_two_people_at_once_are_both_kept(user):
    user.kubectl("apply", "-f", user.file(config_map(colour="blue")))
    other = Editor(user, sed("s/^kind: .*/& # theirs/"))
    meanwhile = f"KUBE_EDITOR={other.path} kubectl-lastapplied edit cm/settings"
    Editor(user, f"{meanwhile}; {REMARK}").edit("cm/settings")
    assert stored_comments(user, "cm/settings") == {
        "data.colour": {"beside": ["# typed"]},
        "kind": {"beside": ["# theirs"]},
    }


def test_a_secret_gets_no_comments(user):
    text = "# was hunter1\n" + json.dumps(secret(colour="blue"))
    assert "comments are left out" in user.apply(text, "--keep-comments").err
    run = Editor(user, sed("s/colour: blue/colour: red # typed/")).edit(
        "secret/login", "--show-secrets"
    )
    assert "comments are left out" in run.err and "kept in" not in run.err
    assert user.last_applied("secret/login")["stringData"] == {"colour": {"masked": "value"}}
    assert stored_comments(user, "secret/login") is None


def test_comments_give_way_at_the_size_limit(user):
    user.apply(config_map(colour="blue", filler="x" * 258_000))
    run = Editor(user, sed("s/colour: .*/& # typed/", f"s/^kind/# {'long' * 2000}\\n&/")).edit(
        "cm/settings"
    )
    assert "1 of 2 comments are left out" in run.err and "# longlong" in kept_text(run)
    assert stored_comments(user, "cm/settings") == {"data.colour": {"beside": ["# typed"]}}

    annotations = user.live("cm/settings")["metadata"]["annotations"]
    room = 256 * 1024 - sum(len(key) + len(text) for key, text in annotations.items())
    run = user.apply(config_map(colour="blue", filler="x" * (258_000 + room + 1)))
    assert "1 of 1 comments are left out" in run.err and "server-side" not in run.err
    assert stored_comments(user, "cm/settings") is None


@pytest.mark.parametrize(
    ("data", "warning"), [("{oops", "damaged"), ('{"version":2,"notes":[]}', "newer format 2")]
)
def test_unreadable_comment_data_is_left_as_it_is(user, data, warning):
    user.kubectl("apply", "-f", user.file(FILE))
    user.kubectl("annotate", "cm/settings", f"{COMMENTS}={data}")
    edited = Editor(user, sed("s/colour: blue/colour: red # typed/")).edit("cm/settings")
    assert "# typed" in kept_text(edited)
    assert user.last_applied("cm/settings")["data"]["colour"] == "red"
    for run in (edited, user.run("view", "cm/settings"), user.apply(FILE, "--keep-comments")):
        assert run.err.count(warning) == 1
    assert user.live("cm/settings")["metadata"]["annotations"][COMMENTS] == data


def test_commands_that_meet_no_comment_do_not_load_ruamel(user):
    profile = {"PYTHONPROFILEIMPORTTIME": "1"}
    for command in [
        ("apply", "-f", user.file(FILE)),
        ("set", "-f", "input.yaml"),
        ("view", "cm/settings"),
        ("forget", "cm/settings", "--field=data.size"),
    ]:
        assert "ruamel" not in user.run(*command, env=profile).err
    assert "ruamel" in user.apply(FILE, "--keep-comments", env=profile).err
