import json
import re

from dev.demo import tell_story
from dev.lab.server import Lab


def test_the_demo_hands_replicas_over_without_scaling_down(capfd):
    with Lab() as lab:
        tell_story(lab)
        deployments = json.loads(lab.request("GET", "/apis/apps/v1/deployments"))["items"]
        api_file = (lab.folder / "demo" / "api.yaml").read_text()

    assert {each["metadata"]["name"]: each["spec"]["replicas"] for each in deployments} == {
        "web": 3,
        "api": 3,
    }
    assert "replicas" not in api_file
    assert re.search(r"overwrite .*env\[name=LOG_LEVEL\]", capfd.readouterr().out, re.DOTALL)
