"""edit --write-back on every file of other people's manifests whose objects have an annotation."""

import json
import re
import sys

import yaml

from dev.lab.server import Lab
from tests.support.editors import Editor
from tests.support.user import LAST_APPLIED, User

# Changes the first label of each object that has one, or else gives it one. Of a long List, whose
# whole text is parsed again for each item, it changes only two items.
TYPIST = r"""
import pathlib, re, sys
path = pathlib.Path(sys.argv[1])
documents = re.split(r"(?m)^(?=---\n)", path.read_text())
dashboards = [n for n, text in enumerate(documents) if "\n  name: grafana-dashboard-" in text]
for n, text in enumerate(documents):
    if n not in dashboards[2:]:
        text, count = re.subn(r"(?m)^(  labels:\n    \S+: ).*", r"\1typed", text, count=1)
        label = "metadata:\n  labels: {by: typed}\n"
        documents[n] = text if count else re.sub(r"(?m)^metadata:\n", label, text, count=1)
path.write_text("".join(documents))
"""


def objects_in(data):
    documents = filter(None, yaml.load_all(data, yaml.CBaseLoader))
    return [each for document in documents for each in document.get("items", [document])]


def test_no_change_writes_nothing_and_one_field_changes_one_line(corpus, tmp_path):
    with Lab() as lab:
        user = User(lab, tmp_path)
        user.run("apply", "-R", "-f", corpus)
        originals = {}
        for source in corpus.rglob("*.yaml"):
            data = source.read_bytes()
            if all(
                len(json.dumps(each, separators=",:")) < 256 * 1024 for each in objects_in(data)
            ):
                originals[user.write(f"copy/{source.name}", data)] = data

        def live():
            return user.kubectl("get", "-f", "copy", "-o=json").json["items"]

        def versions(objects):
            return [each["metadata"]["resourceVersion"] for each in objects]

        before, stamps = live(), [path.stat().st_mtime_ns for path in originals]
        flags = ("-f", "copy", "--write-back", "--show-secrets", "--detailed-exitcode")
        assert len(Editor(user).edit(*flags).lines) == len(before) > 0
        assert versions(live()) == versions(before)
        assert [path.stat().st_mtime_ns for path in originals] == stamps

        typist = user.write("typist.py", TYPIST)
        run = Editor(user, f'{sys.executable} {typist} "$1"').edit(*flags, code=2)
        total = 0
        for path, data in originals.items():
            old = data.splitlines(keepends=True)
            new = re.sub(rb" *labels: {by: typed}\n", b"", path.read_bytes())
            for was, now in zip(old, new.splitlines(keepends=True), strict=True):
                assert was == now or re.sub(rb"['\"]", b"", now) == (
                    was.partition(b": ")[0] + b": typed\n"
                ), path
            count = path.read_bytes().count(b"typed") - data.count(b"typed")
            assert 1 <= count <= len(objects_in(data)), path
            total += count
        recorded = [json.loads(each["metadata"]["annotations"][LAST_APPLIED]) for each in live()]
        typed = [each for each in recorded if "typed" in each["metadata"]["labels"].values()]
        assert total == len(typed) == run.out.count(" configured")
        user.run("diff", "-f", "copy")
