"""Export is minimal and faithful, on servers of its own with the controllers at work."""

import copy
from functools import partial
from pathlib import Path

import pytest
import yaml

from dev.lab.server import Lab
from kubectl_lastapplied.core.diff.default_table import DEFAULTS
from tests.support import exporting
from tests.support.exporting import by_key, key
from tests.support.objects import workload
from tests.support.user import User, eventually

SPARSE = Path(__file__).parents[1] / "support" / "sparse.yaml"


def served(user, objects):
    """Without the kinds that this version of the server is too old for."""
    lines = [line.split() for line in user.kubectl("api-resources").lines]
    kinds = {(line[-3], line[-1]) for line in lines}
    recent = ("ValidatingAdmissionPolicy", "ResourceClaimTemplate")
    return [o for o in objects if o["kind"] not in recent or (o["apiVersion"], o["kind"]) in kinds]


def controllers_have_acted(user):
    """A PVC that the controller sees before its volume is bound only at the next resync."""
    pvc = user.read("/api/v1/namespaces/sparse/persistentvolumeclaims/bound")
    is_waiting = pvc and pvc["status"]["phase"] != "Bound"
    return not is_waiting and user.read("/apis/apps/v1/replicasets")["items"]


def round_trip(folder, read_objects):
    """Creates the objects and exports the cluster. Returns them, the export and the unfaithful."""
    small = {}
    with Lab(controllers="*") as lab:
        user = User(lab, folder)
        written = served(user, read_objects(user))
        exporting.create(user, written)
        source = ("-f", user.write("names.json", *map(exporting.named, written)))
        eventually(partial(controllers_have_acted, user))
        before = exporting.at_rest(user, *source)

        user.run("export", "-A", "--show-secrets", "--out-dir=out")
        files = sorted((folder / "out").glob("*/*"))
        exported = [yaml.load(file.read_text(), yaml.CSafeLoader) for file in files]
        for file, obj in zip(files, exported, strict=True):
            # kubectl has no client-side apply for what is too large for the annotation.
            if file.stat().st_size > 256 * 1024:
                user.kubectl("apply", "--server-side", "-f", file)
            else:
                small[f"--filename={file}"] = exporting.named(obj)
        user.kubectl("apply", *small)
        after_kubectl = exporting.contents(user, *source)
        user.kubectl("annotate", "-f", user.file([*small.values()]), f"{exporting.LAST_APPLIED}-")
        user.run("apply", "-R", "-f", "out")
        after_ours = exporting.contents(user, *source)
        # Now with annotations, it has to come back the same.
        again = by_key(user.run("export", "-A", "--show-secrets", "-o=json").json)
        for each in exported:
            assert again[key(each)] == each
        own = ("Namespace", "", user.namespace)
        exported = [each for each in exported if key(each) != own]
    with Lab(controllers="*") as lab:
        user = User(lab, folder)
        # In the authors' order, since the default classes count only for what comes after them.
        exporting.create(user, sorted(exported, key=lambda each: list(before).index(key(each))))
        eventually(partial(controllers_have_acted, user))
        anew = exporting.at_rest(user, *source)

    def differences(name):
        if not before[name] == after_kubectl[name] == after_ours[name]:
            return [before[name], after_kubectl[name], after_ours[name]]
        pair = [exporting.without_allocations(each[name]) for each in (before, anew)]
        return pair if pair[0] != pair[1] else None

    unfaithful = {name: found for name in before if (found := differences(name))}
    return {key(o): o for o in written}, {key(o): o for o in exported}, unfaithful, before


@pytest.fixture(scope="module")
def sparse(tmp_path_factory):
    objects = list(yaml.safe_load_all(SPARSE.read_text()))
    return round_trip(tmp_path_factory.mktemp("sparse"), lambda _: objects)


@pytest.mark.xdist_group("sparse")
def test_manifests_without_defaults_come_back_exactly(sparse):
    written, exported, _, _ = sparse
    assert exported.keys() == written.keys()
    pv, pvc = ("PersistentVolume", "", "iscsi"), ("PersistentVolumeClaim", "sparse", "bound")
    claim = {"apiVersion": "v1", "kind": pvc[0], "namespace": pvc[1], "name": pvc[2]}
    expected = copy.deepcopy(written)
    expected[pv]["spec"]["claimRef"] = claim
    expected[pvc]["spec"]["volumeName"] = pv[2]
    assert {name: obj for name, obj in exported.items() if obj != expected[name]} == {}


@pytest.mark.xdist_group("sparse")
def test_applying_or_creating_the_export_gives_the_same_objects(sparse):
    assert sparse[2] == {}


@pytest.mark.xdist_group("sparse")
def test_the_samples_draw_every_field_name_in_the_table(sparse):
    """So that a wrong value in the table shows above, as a field that was not written."""
    written, _, _, live = sparse
    drawn = {
        step for name, obj in live.items() for path in _leaves(obj, written[name]) for step in path
    }
    only_in_recent_servers = {"allocationMode", "count", "podReplacementPolicy", "serviceName"}
    behind_feature_gates = {"optional", "pullPolicy"}
    listed = {name for fields in DEFAULTS.values() for name in fields}
    drawn.add("serviceAccountName")  # It takes an annotation; see the next test.
    assert listed - drawn - only_in_recent_servers <= behind_feature_gates


def test_the_old_name_of_the_account_stays_if_its_author_used_it(user):
    written = workload(metadata={"namespace": user.namespace}, pod={"serviceAccount": "runner"})
    user.apply(written)

    assert user.run("export", "deployment/shop", "-o=json").json == written


def _leaves(live, written, path=()):
    """The paths, from the first step that was not written, of what the server filled in."""
    if isinstance(live, list):
        written = written if isinstance(written, list) else []
        for n, item in enumerate(live):
            yield from _leaves(item, written[n] if n < len(written) else None, path)
    elif isinstance(live, dict):
        for name, value in live.items():
            was = (written or {}).get(name)
            yield from [(name,)] if was is None else []
            yield from _leaves(value, was, path)


def test_the_corpus_comes_back_minimal_and_faithful(corpus, tmp_path):
    def read(user):
        found = []
        for file in sorted(corpus.rglob("*.yaml")):
            for document in filter(None, yaml.load_all(file.read_text(), _Loader)):
                found += document.get("items", [document])
        for obj in found:
            if not obj["kind"].startswith(("Cluster", "CustomResource", "Namespace")):
                obj["metadata"].setdefault("namespace", "default")
        return found

    written, exported, unfaithful, _ = round_trip(tmp_path, read)

    assert exported.keys() == written.keys()
    extra = {n: found for n in written if (found := exporting.unwritten(exported[n], written[n]))}
    print(f"of {len(written)}: {len(written) - len(extra)} minimal, {len(unfaithful)} unfaithful")
    print(f"not minimal: {extra}")
    assert unfaithful == {}
    assert len(extra) <= 0.03 * len(written), extra


class _Loader(yaml.CSafeLoader):
    """Reads a bare `=` as kubectl does."""


_Loader.add_constructor("tag:yaml.org,2002:value", _Loader.construct_scalar)
