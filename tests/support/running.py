"""Workloads whose image tells the lab's kubelet what to do with their pods."""

from tests.support.objects import workload


def running(name, image="1", kind="Deployment", **spec):
    return workload(name, kind, container={"image": f"example.invalid/shop:{image}"}, **spec)


def plain(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def job(name, image="1", **spec):
    template = running(name, image, pod={"restartPolicy": "Never"})["spec"]["template"]
    return plain("batch/v1", "Job", name, spec={"template": template, "backoffLimit": 0, **spec})
