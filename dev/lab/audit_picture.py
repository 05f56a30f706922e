"""python -m dev.lab.audit_picture: draws docs/audit.png from a real audit of made-up objects."""

import tempfile
from pathlib import Path

from dev.lab.binaries import ROOT
from dev.lab.browser import chromium
from dev.lab.server import Lab
from tests.support.by_hand import create, with_annotation
from tests.support.objects import config_map, port, secret, service, workload
from tests.support.user import User

TEAMS = {"checkout": 6, "search": 4, "payments": 3, "billing": 2, "platform": 2, "staging": 1}
APPS = ("web", "api", "worker", "cache", "mailer", "gateway")


def plant(user):
    """Plants old faults, accepts them in a baseline, and then plants new ones."""

    def each_team():
        for user.namespace, count in TEAMS.items():
            yield ("-n", user.namespace), APPS[:count]

    for place, apps in each_team():
        user.lab.request("POST", "/api/v1/namespaces", {"metadata": {"name": user.namespace}})
        user.apply([workload(name, replicas=2) for name in apps], *place)
        logins = [secret(f"{name}-login", word="dummy") for name in apps[::2]]
        user.kubectl("apply", "-f", user.file(logins), *place)
        user.kubectl("create", "configmap", "feature-flags", "--from-literal=a=b", *place)
    user.run("audit", "-A", "--write-baseline=known.yaml")
    for place, apps in each_team():
        user.kubectl("set", "image", "deployment", *apps[::2], "main=shop:hotfix", *place)
        if apps[2:]:
            user.kubectl("scale", "deployment/api", "--replicas=6", *place)
            user.kubectl("create", "configmap", "debug", "--from-literal=a=b", *place)
    user.apply(service(port(53), port(53, "UDP")), "-n", "platform")
    user.namespace = "checkout"
    old = {**workload("reports"), "apiVersion": "apps/v1beta2"}
    create(user, with_annotation(workload("reports"), old))
    user.namespace = "search"
    create(user, with_annotation(config_map("synonyms"), "{"))


def draw(lab, folder):
    user = User(lab, folder)
    config = lab.config()
    config["contexts"][0]["name"] = config["current-context"] = "prod"
    user.write("kubeconfig", config)
    plant(user)
    flags = ("-A", "--baseline=known.yaml", "--target-version=1.34", "-o=html")
    file = user.write("audit.html", user.run("audit", *flags, code=1).out)
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 1180})
        page.goto(file.as_uri())
        page.screenshot(path=ROOT / "docs/audit.png")


if __name__ == "__main__":
    with Lab() as running, tempfile.TemporaryDirectory() as scratch:
        draw(running, Path(scratch))
