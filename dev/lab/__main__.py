"""A throwaway cluster on loopback."""

import argparse
import contextlib
import signal
import sys
from pathlib import Path

from dev.demo import tell_story
from dev.lab.binaries import program
from dev.lab.kubelet import Kubelet
from dev.lab.picture import draw
from dev.lab.server import Lab


def install():
    program("kube-apiserver")
    program("helm")


def serve():
    with Lab(controllers="*") as lab, Kubelet(lab):
        programs = (Path(sys.executable), program("kubectl"), program("helm"))
        folders = ":".join(str(each.parent) for each in programs)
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


ACTIONS = {each.__name__: each for each in (install, serve, demo, picture)}

parser = argparse.ArgumentParser(prog="python -m dev.lab", description=__doc__)
parser.add_argument("action", choices=ACTIONS)
action = ACTIONS[parser.parse_args().action]
signal.signal(signal.SIGTERM, signal.default_int_handler)
with contextlib.suppress(KeyboardInterrupt):
    action()
