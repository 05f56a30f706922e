import json
import re

from dev.demo import tell_story
from dev.lab.kubelet import Kubelet
from dev.lab.server import Lab
from tests.support.objects import main_container


def test_the_demo_keeps_replicas_and_rolls_the_bad_releases_back(capfd):
    with Lab(controllers="*") as lab, Kubelet(lab):
        tell_story(lab)
        listing = json.loads(lab.request("GET", "/apis/apps/v1/deployments"))["items"]
        api_file = (lab.folder / "demo" / "api.yaml").read_text()

    found = {each["metadata"]["name"]: each for each in listing}
    assert [found[name]["spec"]["replicas"] for name in ("web", "api")] == [3, 3]
    assert main_container(found["cart"])["image"] == "example.invalid/cart:1.0"
    assert "replicas" not in api_file
    out = capfd.readouterr().out
    assert re.search(r"overwrite .*env\[name=LOG_LEVEL\]", out, re.DOTALL)
    assert "configmap/banner pruned" in out
