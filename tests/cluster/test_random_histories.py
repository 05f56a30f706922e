"""The promise, after any history: edits, hand changes, set, forget, kubectl, server-side apply.

The seed is fixed. LASTAPPLIED_HISTORIES=200 tries that many histories, from a new seed each run.
"""

import copy
import json
import os
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.support import slots
from tests.support.slots import SLOTS, VALUES
from tests.support.user import User
from tests.support.writes import read

CHANGES = st.dictionaries(st.sampled_from(SLOTS), st.sampled_from([None, *VALUES]), min_size=3)
"""None drops the field."""


class History(RuleBasedStateMachine):
    """The model is two maps from slot to value: the file, and what is recorded as applied."""

    def __init__(self, lab, kind, folder):
        super().__init__()
        self.user = User(lab, Path(tempfile.mkdtemp(dir=folder)))
        self.bare = slots.bare_objects(kind)
        self.file, self.recorded = {}, {}

    def path(self, kind):
        obj = self.bare[kind]
        root = f"/{'apis' if '/' in obj['apiVersion'] else 'api'}/{obj['apiVersion']}"
        return f"{root}/namespaces/{self.user.namespace}/{kind.lower()}s/{obj['metadata']['name']}"

    def live(self):
        return {kind: read(self.user, self.path(kind)) for kind in self.bare}

    def edited_file(self, changes):
        changed = {slot: slots.as_written(slot, value) for slot, value in changes.items()}
        self.file = {s: v for s, v in (self.file | changed).items() if v is not None}
        objects = copy.deepcopy(self.bare)
        for (kind, path), value in self.file.items():
            slots.write_slot(objects[kind], path, value)
        return self.user.file(list(objects.values()))

    @initialize(changes=CHANGES)
    def create(self, changes):
        self.user.run("apply", "-f", self.edited_file(changes))
        self.recorded = dict(self.file)

    @rule(changes=CHANGES, manager=st.sampled_from(["kubectl-edit", "script"]))
    def change_by_hand(self, changes, manager):
        for kind, obj in self.live().items():
            for slot, value in changes.items():
                if slot[0] == kind:
                    slots.write_slot(obj, slot[1], slots.as_written(slot, value))
            self.user.lab.request("PUT", f"{self.path(kind)}?fieldManager={manager}", obj)

    @rule(changes=CHANGES)
    def set(self, changes):
        # A blank on record beside a live value reads as filled in by the cluster.
        changes = {slot: value for slot, value in changes.items() if value != ""}
        before = self.values(self.live())
        self.user.run("set", "--create-annotation", "-f", self.edited_file(changes))
        self.recorded = dict(self.file)
        assert self.values(self.live()) == before

    @rule(slot=st.sampled_from(SLOTS))
    def forget(self, slot):
        name = f"{slot[0].lower()}/{self.bare[slot[0]]['metadata']['name']}"
        if slot[0] == "Kettle":
            name = name.replace("/", f".{self.bare['Kettle']['apiVersion'].partition('/')[0]}/")
        self.user.run("forget", name, "--field", slots.spelled(slot))
        self.recorded.pop(slot, None)
        self.file.pop(slot, None)

    @rule(changes=CHANGES)
    def apply_by_kubectl(self, changes):
        self.user.kubectl("apply", "-f", self.edited_file(changes))
        self.recorded = dict(self.file)

    @rule(changes=CHANGES)
    def apply(self, changes):
        self.check_apply(self.edited_file(changes))

    @rule(changes=CHANGES)
    def apply_server_side(self, changes):
        self.check_apply(self.edited_file(changes), "--server-side", "--force-conflicts")

    def teardown(self):
        if self.recorded or self.file:
            self.check_apply(self.edited_file({}))

    def values(self, live):
        return {slot: slots.read_slot(live[slot[0]], slot[1]) for slot in SLOTS}

    def results(self, *arguments):
        run = self.user.run(*arguments, "-o=report", code=None)
        found = {item["kind"]: item["result"] for item in run.json["items"]}
        assert "failed" not in found.values(), run.err
        changed = {kind for kind, result in found.items() if result != "unchanged"}
        assert run.code == (0 if not changed else 2 if arguments[0] == "apply" else 1), run.err
        return changed

    def check_apply(self, file, *flags):
        apply = ("apply", "-f", file, "--detailed-exitcode", *flags)
        before = self.live()
        predictions = {
            "three-way": self.results("diff", "--three-way", "-f", file, *flags[:1]),
            "client": self.results(*apply, "--dry-run=client"),
            "plan": self.results("plan", "-f", file, *flags),
        }
        assert self.live() == before
        changed, after = self.results(*apply), self.live()
        dropped = dict.fromkeys(self.recorded.keys() - self.file.keys())
        stored = {slot: slots.as_stored(slot, value) for slot, value in self.file.items()}
        self.recorded = dict(self.file)
        assert self.values(after) == self.values(before) | dropped | stored
        assert changed == {kind for kind in after if after[kind] != before[kind]}
        assert predictions == dict.fromkeys(predictions, changed), json.dumps(before)
        assert self.results(*apply) == set()
        assert self.live() == after


def test_the_promise_holds_after_any_history(user, tmp_path):
    kind = slots.custom_kind()
    user.apply(kind.definition)
    asked = os.environ.get("LASTAPPLIED_HISTORIES")
    run_state_machine_as_test(
        lambda: History(user.lab, kind, tmp_path),
        settings=settings(
            max_examples=int(asked or 6),
            stateful_step_count=8,
            derandomize=not asked,
            database=None,
            deadline=None,
            # Shrinking would take hundreds of histories.
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
