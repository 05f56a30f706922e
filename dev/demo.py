"""The story that `make demo` tells, with kubectl as the launcher."""

import re
import shlex
import shutil
import subprocess
import sys

WEB = """\
# The shop's front end.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: example.invalid/web:1.0
          env:
            - name: LOG_LEVEL
              value: info  # debug is very noisy
            - name: LEGACY_CHECKOUT
              value: "on"
"""
BANNER = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: banner
data:
  text: Summer sale
"""

PROJECT = """\
apiVersion: kubectl-lastapplied/v1
kind: Project
environments: {staging: {}, prod: {}}
patches: hotfixes
apps:
- {name: portal, namespace: "portal-{env}", files: [portal.yaml]}
"""


class Story:
    def __init__(self, lab):
        self.folder = lab.folder / "demo"
        self.folder.mkdir()
        self.env = lab.environment(self.folder)
        if sys.stdout.isatty():
            self.env["TERM"] = "xterm"

    def say(self, text):
        print(f"\n\x1b[1m# {text}\x1b[0m" if sys.stdout.isatty() else f"\n# {text}", flush=True)

    def run(self, command, code=0):
        print(f"$ {command}", flush=True)
        status = subprocess.run(shlex.split(command), cwd=self.folder, env=self.env).returncode
        if status:
            print(f"(exit code {status})", flush=True)
        if status != code:
            sys.exit(f"the demo expected exit code {code}")

    def plan(self, flags):
        """Shows the plan, and returns its digest."""
        command = f"kubectl lastapplied plan {flags}"
        self.run(command, code=1)
        again = subprocess.run(
            shlex.split(command), cwd=self.folder, env=self.env, capture_output=True, text=True
        )
        return re.search(r"Digest: (\w+)", again.stdout)[1]

    def change(self, name, old, new):
        path = self.folder / name
        path.write_text(path.read_text().replace(old, new))

    def make_hand_changes(self):
        self.run("kubectl set env deployment/web LOG_LEVEL=debug")
        self.run("kubectl label deployment/web incident=checkout")

    def make_file_changes(self):
        self.change("web.yaml", "web:1.0", "web:1.1")
        self.change("web.yaml", WEB[WEB.index("            - name: LEGACY") :], "")


def deploy(story):
    flags = "-f shop --applyset shop --prune"
    apply = f"kubectl lastapplied apply {flags} --rollback-on-failure"
    folder = story.folder / "shop"
    folder.mkdir()
    (folder / "cart.yaml").write_text(WEB.replace("web", "cart"))
    (folder / "banner.yaml").write_text(BANNER)

    story.say("A pipeline applies a folder as one set, and succeeds only once it runs.")
    story.run(apply)

    story.say("A pull request changes the image and deletes a file. This is what would happen.")
    story.change("shop/cart.yaml", "cart:1.0", "cart:1.1")
    (folder / "banner.yaml").unlink()
    digest = story.plan(flags)

    story.say("After the review, the deploy does just that, or nothing.")
    story.run(f"{apply} --expect-plan {digest}")

    story.say("The next release names an image that does not exist, and is rolled back.")
    story.change("shop/cart.yaml", "cart:1.1", "cart:missing")
    story.run(f"{apply} --timeout 5s", code=1)

    story.say("By morning the runner and its files are gone, and 1.1 turns out to be slow.")
    shutil.rmtree(folder)
    story.run("kubectl lastapplied history --applyset shop")
    story.run("kubectl lastapplied rollback --applyset shop --to-revision 1")
    story.run("kubectl lastapplied status --applyset shop")


def tell_story(lab):
    story = Story(lab)
    (story.folder / "web.yaml").write_text(WEB)
    (story.folder / "api.yaml").write_text(WEB.replace("web", "api").replace("front", "back"))
    replicas = "-o 'custom-columns=NAME:.metadata.name,REPLICAS:.spec.replicas'"

    story.say("Apply, then apply again: the exit code tells a script that nothing changed.")
    story.run("kubectl lastapplied apply -f web.yaml -f api.yaml")
    story.run("kubectl lastapplied apply -f web.yaml --fail-when-unchanged", code=2)

    story.say("An autoscaler is to decide web's replicas, so the line leaves web.yaml.")
    story.change("web.yaml", "  replicas: 3\n", "")
    story.run("kubectl lastapplied diff -f web.yaml", code=1)

    story.say("set records the file as applied. Now even kubectl apply leaves replicas alone.")
    story.run("kubectl lastapplied set -f web.yaml")
    story.run("kubectl autoscale deployment/web --min=3 --max=9")
    story.run("kubectl apply -f web.yaml")
    story.run(f"kubectl get deployment/web {replicas}")
    story.run("kubectl lastapplied view deployment/web")

    story.say("The same hand-over in one step: forget changes the annotation and the file.")
    story.run("kubectl lastapplied forget -f api.yaml --field spec.replicas --write-back")
    story.run("head -n 8 api.yaml")
    story.run(f"kubectl get deployment/api {replicas}")

    story.say("During an incident, somebody changes web by hand. Who, what and when?")
    story.make_hand_changes()
    story.run("kubectl lastapplied diff --drift deployment/web", code=1)

    story.say("Meanwhile the file has moved on. What would the next apply do?")
    story.make_file_changes()
    story.run("kubectl lastapplied diff --three-way -f web.yaml", code=1)

    deploy(story)

    story.say("A project file defines apps and environments. Both of these share one folder.")
    (story.folder / "lastapplied.yaml").write_text(PROJECT)
    (story.folder / "portal.yaml").write_text(WEB.replace("web", "portal"))
    story.run("cat lastapplied.yaml")
    story.run("kubectl lastapplied apply --env prod")

    story.say("So a hot fix in production goes back into git as a patch for production alone.")
    story.run("kubectl scale deployment/portal -n portal-prod --replicas=4")
    story.run("kubectl lastapplied accept --env prod --write-back")
    story.run("cat hotfixes/prod/portal/deployment.apps_portal.hotfix.yaml")

    story.say("audit asks such questions of everything, and names the command that fixes each.")
    story.run("kubectl create configmap handmade --from-literal=colour=blue")
    story.run("kubectl lastapplied audit", code=1)
