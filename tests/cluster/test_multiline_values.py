"""Values with trailing spaces or tabs are shown line by line, and kubectl reads them back."""

import random

from kubectl_lastapplied.core.text.dump import to_yaml
from tests.support.multiline import multiline_text, nested
from tests.support.objects import CustomKind, config_map


def settings(mode):
    return {**config_map(), "data": {"app.conf": f"limit 2 \nmode {mode}\n\tretries 3\n"}}


def test_diff_and_view_show_the_lines(user):
    user.apply(settings("fast"))
    changed = user.file(settings("slow"))

    lines = user.run("diff", "-f", changed, code=1).lines[2:]
    assert [line for line in lines if line[0] in "+-"] == ["-    mode fast", "+    mode slow"]
    shown = user.run("view", "-f", changed).out
    assert "  app.conf: |\n    limit 2 \n    mode fast\n    \tretries 3\n" in shown
    assert "unchanged" in user.kubectl("apply", "-f", "-", stdin=shown).out


def test_kubectl_and_we_read_any_block_back(user):
    rng, kind = random.Random(0), CustomKind()
    user.apply(kind.definition)
    spec = {f"k{index}": nested(rng, multiline_text(rng)) for index in range(2000)}
    path = user.write("blocks.yaml", to_yaml(kind.resource("a", **spec)))
    for run in (user.kubectl, user.run):
        read = run("apply", "-f", path, "--dry-run=server", "--validate=false", "-o=json").json
        assert read["spec"] == spec
