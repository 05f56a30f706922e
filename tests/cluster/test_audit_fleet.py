"""Shards, combined reports, and several clusters in worker processes."""

import json
import re
import signal
import threading
from collections import Counter

import pytest

from tests.support.by_hand import audit, create, found, with_annotation
from tests.support.objects import config_map, workload
from tests.support.proxy import Proxy
from tests.support.user import LAST_APPLIED, eventually

BROKEN = with_annotation(config_map("broken"), "{")


def test_shards_fetch_only_their_share_and_combine_to_one_run(user):
    label = {"test": user.namespace}
    spaces = [f"{user.namespace}-{number}" for number in range(6)]
    account = {"apiVersion": "v1", "kind": "ServiceAccount"}
    objects = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": n}} for n in spaces]
    objects += [
        account | {"metadata": {"name": f"a{number}", "namespace": name, "labels": label}}
        for name in spaces
        for number in range(85)
    ]
    user.apply([*objects, workload(metadata={"labels": label})])
    user.kubectl("set", "image", "deployment/shop", "main=hot:fix")
    for name in spaces:
        user.kubectl("annotate", "sa/a7", "-n", name, "--overwrite", f"{LAST_APPLIED}=[]")
    scope = ("audit", "sa,deploy,events,events.events.k8s.io", "-A", f"-l=test={user.namespace}")

    with Proxy(user.lab) as proxy:
        for number in range(3):
            run = user.run(*scope, f"--shard={number}/3", "-o=json", "-s", proxy.url, code=None)
            user.write(f"{number}.json", run.out)
    lists = Counter(path.partition("?")[0] for _, path in proxy.requests if "Selector=test" in path)
    assert set(lists.values()) == {1} and "/api/v1/serviceaccounts" not in lists
    assert {"/apis/apps/v1/deployments", f"/api/v1/namespaces/{spaces[0]}/serviceaccounts"} < {
        *lists
    }

    every = [f"--combine={number}.json" for number in (2, 0, 1)]
    for style in ("table", "junit", "prometheus"):
        combined = user.run("audit", *every, "-o", style, code=1)
        whole = user.run(*scope, "-o", style, code=1)
        scanned, _, rest = combined.err.partition("\n")
        assert (combined.out.replace(f" --server {proxy.url}", ""), rest) == (whole.out, whole.err)
    began = json.loads((user.folder / "0.json").read_text())["scans"][0]["time"]
    assert f"scanned admin at {began}" in scanned and "shards 0/3, 1/3, 2/3" in scanned
    user.run("audit", *every, "--write-baseline=known.yaml")
    assert "0 new, 0 expired, 7 accepted" in user.run(*scope, "--baseline=known.yaml").err

    report = audit(user, *every[:2], "--baseline=known.yaml", code=2)
    assert [each["resource"] for each in report["unreadable"]] == ["shard 1/3"]


def test_clusters_reports_combine_and_a_lost_one_hides_nothing(user):
    create(user, BROKEN)
    for context, code in (("admin", 1), ("viewer", 2)):
        user.write(context, user.run("audit", "cm", "--context", context, "-o=json", code=code).out)
    whole = audit(user, "cm", "--context=admin", "--context=viewer", code=2)
    combined = audit(user, "--combine=admin", "--combine=viewer", code=2)
    assert all(scan.pop("time") for report in (whole, combined) for scan in report["scans"])
    assert combined == whole
    user.write("empty", "")
    report = audit(user, "--combine=admin", "--combine=empty", "--combine=absent", code=2)
    assert found(report) == [("broken", "corrupt")] and len(report["unreadable"]) == 2


@pytest.mark.parametrize(
    "flags",
    [
        *("--shard=4/4", "--shard=0/2 cm/a", "--target-version=next"),
        *("--combine=a.json b.json", "--combine=a.json --check=drift"),
    ],
)
def test_flags_that_make_no_sense_are_refused(user, flags):
    assert audit(user, *flags.split(), code=2)["error"]["code"] == "Usage"


def fleet(user, servers):
    config = user.lab.config(user.namespace)
    [lab], [admin, *_] = config["clusters"], config["contexts"]
    config["clusters"] = [
        {"name": name, "cluster": lab["cluster"] | {"server": url}} for name, url in servers.items()
    ]
    config["contexts"] = [
        {"name": name, "context": admin["context"] | {"cluster": name}} for name in servers
    ]
    return f"--kubeconfig={user.write('fleet', config)}"


def test_silent_clusters_hold_no_other_up_and_a_signal_loses_nothing(user):
    create(user, BROKEN, with_annotation(config_map(), with_annotation(config_map(), "{}")))
    released = threading.Event()
    with Proxy(user.lab, lambda _: released.wait(120)) as silent:
        servers = {f"silent-{number}": silent.url for number in range(12)} | {"up": user.lab.url}
        flags = ("cm", "--all-contexts", fleet(user, servers), "--fix", "-o=json", "-v=6")
        with user.start("kubectl-lastapplied", "audit", *flags) as process:
            try:
                next(line for line in process.stderr if re.search(rb"PATCH .* 200", line))
                # The list of Helm's releases is the last request of the cluster that is up.
                next(line for line in process.stderr if re.search(rb"owner%3Dhelm.* 200", line))
                eventually(lambda: len(silent.requests) == 12)
                assert (
                    LAST_APPLIED not in user.last_applied("cm/settings")["metadata"]["annotations"]
                )
                process.send_signal(signal.SIGTERM)
                # The pipes end only when every worker has.
                out, err = process.communicate(timeout=60)
            finally:
                released.set()
                process.kill()
    report = json.loads(out)
    assert process.returncode == 130 and b"Traceback" not in err
    assert [(each["check"], each.get("fixed")) for each in report["findings"]] == [
        ("corrupt", None),
        ("nested", True),
    ]
    assert {each.get("context") for each in report["unreadable"]} == {*servers, None} - {"up"}


def test_workers_import_nothing_from_the_folder_and_keep_the_environment(user):
    create(user, BROKEN)
    for module in ("random", "signal", "multiprocessing"):
        user.write(f"{module}.py", "raise SystemExit('a script of the user ran')")
    version = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": version, "status": {"token": user.lab.tokens["admin"]}}
    login = user.script("login", f"env > login.env; echo '{json.dumps(answer)}'")
    config = user.lab.config(user.namespace)
    config["users"][1]["user"] = {"exec": {"apiVersion": version, "command": str(login)}}
    user.write("kubeconfig", config)
    assert len(audit(user, "cm", "--context=admin", "--context=viewer")["findings"]) == 2
    assert "PYTHON" not in (user.folder / "login.env").read_text()


def test_workers_take_files_patterns_and_warnings(user):
    user.apply(config_map(a="1", b="1"))
    user.kubectl("patch", "cm/settings", "-p", '{"data": {"a": "2"}}')

    def warn(exchange):
        status, headers, body = exchange.upstream()
        exchange.answer(status, [*headers, ("Warning", '299 - "old"')], body)

    with Proxy(user.lab, warn) as proxy:
        config = fleet(user, {"a": user.lab.url, "b": proxy.url})
        flags = ("-f=input.yaml", "--ignore=data.*", "--ignore=spec.x", "--all-contexts", config)
        run = user.run("audit", *flags, "-o=json")
    assert run.json["objects"] == {"applied": 2} and run.json["warnings"] == ["old"]
    assert run.err.count("--ignore spec.x names no field") == 1
