"""docs/tutorial.md, typed in as it stands, and held to its output, in which … is any text."""

import re

from dev.lab.binaries import ROOT
from tests.support.objects import main_container

# A terminal shows these as a live view, which is gone afterwards.
PROGRESS = re.compile(r"^(waiting|ready|gone|failed): .*\n", re.MULTILINE)


def steps():
    page = (ROOT / "docs" / "tutorial.md").read_text()
    for block in re.findall(r"^```console\n(.*?)^```$", page, re.DOTALL | re.MULTILINE):
        yield from re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:[^$\n].*\n|\n)*)", block, re.MULTILINE)


def test_the_tutorial_does_what_it_shows(user_with_kubelet):
    user = user_with_kubelet
    for command, shown in steps():
        code = re.search(r"# exits (\d+)", command)
        script = f"exec 2>&1; {command}".replace("default", user.namespace)
        out = user.shell("sh", "-c", script, code=int(code[1]) if code else 0).out
        out = PROGRESS.sub("", out).replace(user.namespace, "default")
        pattern = ".*".join(map(re.escape, shown.split("…")))
        assert re.fullmatch(pattern, out, re.DOTALL), f"$ {command}\n{out}"

    # The tutorial ends on its first revision.
    container = main_container(user.live("deployment/web"))
    assert (container["image"], container["resources"]) == ("nginx:1.27", {})
    assert container == container | main_container(user.last_applied("deployment/web"))
    assert user.live("configmap/banner")["data"] == {"text": "Sale"}
    assert user.live("service/web")["metadata"]["labels"]["app"] == "web"
