"""Runs that have no temporary folder, and runs that write back to one file at once."""

import re

import pytest

from tests.support.connecting import client_certificate, kubeconfig
from tests.support.objects import config_map

WRITERS = range(6)


@pytest.mark.parametrize(
    ("line", "code", "purpose"),
    [
        ("edit -f input.yaml", 1, "the editor"),
        ("diff -f input.yaml --diff-viewer=true", 2, "the diff viewer"),
        ("view -f input.yaml --kubeconfig=certified", 1, "the client certificate"),
    ],
)
def test_no_temporary_folder_is_one_clear_line(user, line, code, purpose):
    user.apply(config_map())
    user.file({**config_map(), "data": {"other": "value"}})
    client_certificate(user, "ann")
    kubeconfig(user, {"client-certificate": "ann.crt", "client-key": "ann.key"}, name="certified")

    # Python tries several folders, and root may write to all; with this limit none takes a byte.
    command = f"ulimit -f 0; exec kubectl-lastapplied {line}"
    run = user.shell("sh", "-c", command, code=code, env={"KUBE_EDITOR": "true"})

    expected = f"error: no temporary file can be written for {purpose}: .*; set TMPDIR to .*\n"
    assert re.fullmatch(expected, run.err)


def test_parallel_write_backs_lose_no_change(user):
    # Long documents take long to rewrite, so that the runs overlap.
    filler = "".join(f"  key{index}: value\n" for index in range(400))
    text = "---\n".join(
        f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c{n}, labels: {{writer: w{n}}}}}\n"
        f"data:\n  colour: blue\n{filler}"
        for n in WRITERS
    )
    path = user.write("manifests/all.yaml", text)
    link = user.folder / "link.yaml"
    link.symlink_to(path)
    user.run("apply", "-f", path)
    editor = user.script(
        "editor",
        'sed -i s/blue/green/ "$1"; touch ready.$$\n'
        "for _ in $(seq 6000); do\n"
        f"  [ $(ls ready.* | wc -l) = {len(WRITERS)} ] && exit; sleep 0.01\n"
        "done",
    )

    runs = [
        user.start(
            *("kubectl-lastapplied", "edit", "--write-back", f"-lwriter=w{n}"),
            *("-f", link if n % 2 else path),
            env={"KUBE_EDITOR": editor},
        )
        for n in WRITERS
    ]
    errors = [run.communicate(timeout=300)[1] for run in runs]

    assert [run.returncode for run in runs] == [0] * len(WRITERS), errors
    assert path.read_text().count("green") == len(WRITERS)
    assert path.read_text() == text.replace("blue", "green")
    assert list(path.parent.iterdir()) == [path]
