"""python -m tests.lab install | serve | demo"""

import contextlib
import signal
import sys
from pathlib import Path

from tests.lab.binaries import program
from tests.lab.server import Lab


def serve():
    with Lab(controllers="*") as lab:
        folders = f"{Path(sys.executable).parent}:{program('kubectl').parent}"
        print("The lab is up until Ctrl-C. In another terminal:\n")
        print(f'  export KUBECONFIG={lab.kubeconfig} PATH="{folders}:$PATH"')
        print("  kubectl lastapplied --help", flush=True)
        signal.pause()


def demo():
    from tests.lab.demo import tell_story

    with Lab() as lab:
        tell_story(lab)


signal.signal(signal.SIGTERM, signal.default_int_handler)
with contextlib.suppress(KeyboardInterrupt):
    {"install": lambda: program("kube-apiserver"), "serve": serve, "demo": demo}[sys.argv[1]]()
