"""python -m dev.lab install | serve | demo | picture"""

import contextlib
import signal
import sys
from pathlib import Path

from dev.demo import tell_story
from dev.lab.binaries import program
from dev.lab.kubelet import Kubelet
from dev.lab.picture import draw
from dev.lab.server import Lab


def serve():
    with Lab(controllers="*") as lab, Kubelet(lab):
        folders = f"{Path(sys.executable).parent}:{program('kubectl').parent}"
        print("The lab is up until Ctrl-C. In another terminal:\n")
        print(f'  export KUBECONFIG={lab.kubeconfig} PATH="{folders}:$PATH"')
        print("  kubectl lastapplied --help", flush=True)
        signal.pause()


def demo():
    with Lab(controllers="*") as lab, Kubelet(lab):
        tell_story(lab)


def picture():
    with Lab() as lab:
        draw(lab)


ACTIONS = {
    "install": lambda: program("kube-apiserver"),
    "serve": serve,
    "demo": demo,
    "picture": picture,
}

signal.signal(signal.SIGTERM, signal.default_int_handler)
with contextlib.suppress(KeyboardInterrupt):
    ACTIONS[sys.argv[1]]()
