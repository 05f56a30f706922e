"""--write-back makes the edit in the local file, and changes no other byte."""

import codecs
import json

from tests.support.editors import Editor, kept_text, sed
from tests.support.objects import config_map

FILE = """\
# Licence
---
apiVersion: v1
kind: ConfigMap
metadata:
    name: NAME
    labels: &labels {app: 'shop',   tier: "web"} # é😀
    annotations: *labels

data:
    colour:   blue    # brand
    note: >
      folded
      text
--- # next
apiVersion: v1
kind: ConfigMap
metadata: {name: NAME-other}
data: {size: large}"""
GREEN = sed("s/blue/green/")

ENCODERS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "mixed": lambda text: text.replace("data:\n", "data:\r\n").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "le": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}


def test_every_encoding_keeps_every_other_byte(user):
    def expect(text):
        for name, encode in ENCODERS.items():
            assert paths[name].read_bytes() == encode(text.replace("NAME", name)), name

    paths = {
        name: user.write(f"all/{name}.yaml", encode(FILE.replace("NAME", name)))
        for name, encode in ENCODERS.items()
    }
    paths["plain"].chmod(0o640)
    user.run("apply", "-f", "all")
    typing = sed("s/blue/green/", "s/folded/long/", "s/large/'small'/")
    Editor(user, typing).edit("-f", "all", "--write-back")
    edited = FILE.replace("blue", "green").replace("folded", "long").replace("large", "'small'")
    expect(edited)
    assert user.last_applied("cm/be")["data"] == {"colour": "green", "note": "long text\n"}

    user.run("forget", "-f", "all", "--field=data.colour", "--write-back")
    expect(edited.replace("    colour:   green    # brand\n", ""))
    assert paths["plain"].stat().st_mode & 0o777 == 0o640
    assert len(list(paths["plain"].parent.iterdir())) == len(paths)


def test_differences_that_the_file_had_stay(user):
    text = FILE.replace("NAME", "settings")
    user.apply(text.replace("data:\n    colour", "data:\n    applied: only\n    colour"))
    Editor(user, sed("s/^kind: .*/& # on the cluster/")).edit("cm/settings")
    text = text.replace("folded", "unapplied").replace("data:\n    c", "data:\n    local: x\n    c")
    path = user.write("real.yaml", text)
    (user.folder / "link.yaml").symlink_to(path)
    meanwhile = f"sed -i s/Licence/Terms/ {path}"
    editor = Editor(user, f"{sed('s/blue    # brand/green    # new brand/')}; {meanwhile}")
    editor.edit("-f", "link.yaml", "--write-back")
    assert "applied: only" in editor.body and "local" not in editor.body
    text = text.replace("blue    # brand", "green    # new brand").replace("Licence", "Terms")
    assert path.read_text() == text and (user.folder / "link.yaml").is_symlink()


def test_json_files_and_lists(user):
    document = json.dumps(config_map("in-json", colour="blue"), indent="\t")
    items = (
        "apiVersion: v1\nkind: ConfigMapList\nitems:\n"
        "  - metadata: {name: one}\n    data:\n      size: 'large' # kept\n"
        "  # second\n  - metadata: {name: two}\n    data:\n      colour: 'blue'\n"
    )
    paths = [user.write("all/a.json", document), user.write("all/b.yaml", items)]
    user.run("apply", "-f", "all")
    editor = Editor(user, sed("s/blue.*/& # typed/", "s/blue/green/"))
    editor.edit("-f", "all", "--write-back", "--apply")
    assert "metadata: {name: one}\ndata:\n  size: 'large' # kept\n" in editor.body
    assert paths[0].read_text() == document.replace("blue", "green")
    assert paths[1].read_text() == items.replace("'blue'", "'green'  # typed")
    assert user.live("cm/two")["data"] == {"colour": "green"}


def test_what_somebody_else_applied_meanwhile_does_not_reach_the_file(user):
    path = user.write("mine.json", config_map(colour="blue"))
    theirs = user.write("theirs.json", config_map(colour="red", size="large"))
    user.kubectl("apply", "-f", path)
    editor = Editor(user, f"kubectl apply -f {theirs}; {GREEN}", sed("s/mine: no/mine: yes/"))
    editor.edit("-f", path, "--write-back")
    assert json.loads(path.read_text())["data"] == {"colour": "green"}
    assert user.last_applied("cm/settings")["data"] == {"colour": "green", "size": "large"}


def test_the_file_waits_for_the_server(user):
    path = user.write("settings.json", config_map(colour="blue"))
    before = path.read_bytes()
    user.kubectl("apply", "-f", path)
    user.grant("get", "configmaps")
    for flag, code in [("--context=viewer", 1), ("--dry-run=client", 0)]:
        Editor(user, GREEN).edit("-f", path, "--write-back", flag, code=code)
        user.run("forget", "-f", path, "--field=data.colour", "--write-back", flag, code=code)
    assert path.read_bytes() == before


def test_only_a_local_file_can_be_written_back(user):
    path = user.write("settings.json", config_map(colour="blue"))
    user.kubectl("apply", "-f", path)
    editor = Editor(user, f"{GREEN}; rm {path}")
    for source in (["cm/settings"], ["-f", "-"]):
        run = editor.edit(*source, "--write-back", stdin=path.read_text(), code=1)
        assert "--write-back needs -f with local files" in run.err
    assert editor.seen == []
    run = editor.edit("-f", path, "--write-back", code=1)
    assert "the cluster is up to date, but" in run.err and "green" in kept_text(run)
