"""Projects, with the real Helm."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tests.support.by_hand import patch
from tests.support.charts import write_chart
from tests.support.objects import CustomKind, config_map, main_container, workload
from tests.support.running import running
from tests.support.writes import items, uid

PROD = "--env=prod"
QUICK = {"no-hooks": True, "rollback-on-failure": False}
CHART = {"name": "shop", "helm": {"chart": "chart"}, "options": QUICK}


def define(user, *apps, **environment):
    project = {"apiVersion": "kubectl-lastapplied/v1", "kind": "Project", "patches": "hotfixes"}
    project["environments"] = {"staging": {}, "prod": environment}
    project["apps"] = [{"namespace": user.namespace} | each for each in apps]
    user.write("lastapplied.yaml", project)


def files(user, name, *objects, **more):
    user.write(f"{name}/all.yaml", *objects)
    return {"name": name, "files": [name], **more}


def digest(user, *flags, code=1):
    return user.run("plan", PROD, "-o=report", *flags, code=code).json["digest"]


def test_every_command_works_on_two_environments(user):
    home = user.namespace + "-{env}"
    write_chart(user, "A")
    for name in ("staging", "prod"):
        user.write(f"overlays/{name}/kustomization.yaml", {"resources": ["a.yaml"]})
        user.write(f"overlays/{name}/a.yaml", config_map("site", env=name))
    site = {"name": "site", "namespace": home, "kustomize": "overlays/{env}"}
    define(user, CHART | {"namespace": home}, site)
    there = ("-n", f"{user.namespace}-prod")
    user.run("apply", "--env=staging")
    report = user.run("apply", PROD, "--expect-plan", digest(user), "-o=report")
    assert {name: each["app"] for name, each in items(report).items()} == {
        **dict.fromkeys(("login", "shop", "settings"), "shop"),
        "site": "site",
    }
    user.run("apply", PROD, "--detailed-exitcode")
    for verb in (["plan"], ["diff"], ["diff", "--drift"], ["test"], ["status", "--app=site"]):
        user.run(*verb, PROD)
    user.run("status", PROD, code=1)

    user.kubectl("patch", "cm/site", *there, "-p", '{"data": {"env": "fixed"}}')
    user.run("diff", "--drift", PROD, code=1)
    user.run("accept", PROD, "--write-back")
    assert "fixed" in (user.folder / "overlays/prod/a.yaml").read_text()
    user.run("apply", PROD)
    assert len(user.run("history", PROD, "-o=json").json["items"]) == 3
    assert "exactly one --app" in user.run("rollback", PROD, code=1).err
    user.run("rollback", PROD, "--app=site")
    user.kubectl("patch", "cm/site", *there, "-p", '{"data": {"env": "again"}}')
    user.run("revert", PROD)
    assert user.live("cm/site", *there)["data"] == {"env": "prod"}
    user.run("delete", PROD, "--app=site")
    assert not user.live("cm/site", *there) and user.live("cm/settings", *there)


def test_a_hot_fix_on_a_chart_goes_into_a_patch_that_never_pins_in_silence(user):
    def image():
        return main_container(user.live("deployment/shop"))["image"]

    write_chart(user, "A")
    define(user, CHART)
    user.run("apply", PROD)
    password = user.live("secret/login")["data"]
    user.kubectl("set", "image", "deployment/shop", "main=shop:fix")
    user.run("apply", PROD)
    assert "+++ hotfixes/prod/shop" in user.run("accept", PROD, "--write-back", "--dry-run").err
    assert not (user.folder / "hotfixes").exists()
    user.run("accept", PROD, "--write-back")
    user.kubectl("set", "env", "deployment/shop", "A-", "B=2")
    user.run("accept", PROD, "--write-back")
    [file] = (user.folder / "hotfixes/prod/shop").iterdir()
    user.run("diff", PROD)
    user.run("apply", PROD, "--keep-drift=false", "--detailed-exitcode")
    assert image() == "shop:fix" and user.live("secret/login")["data"] == password

    user.write("chart/values.yaml", {"image": "shop:2", "mode": "usual"})
    assert user.run("apply", PROD, "-o=report", code=1).json["error"]["code"] == "DriftConflict"
    user.write("chart/values.yaml", {"image": "shop:fix", "mode": "usual"})
    assert "can go" in user.run("apply", PROD, "--warnings-as-errors").err
    (user.folder / "chart/templates/0.yaml").unlink()
    assert file.name in user.run("apply", PROD, code=1).err and image() == "shop:fix"
    file.parent.rename(file.parent.with_name("shpo"))
    assert "matches no app" in user.run("apply", PROD, code=1).err


def test_shared_files_get_a_patch_and_a_secret_only_when_asked(user):
    login = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}}
    define(user, files(user, "web", login | {"stringData": {"key": "dummy-old"}}))
    before = (user.folder / "web/all.yaml").read_text()
    user.run("apply", PROD)
    patch(user, "secret/login", {"stringData": {"key": "dummy-new"}})
    assert "--show-secrets" in user.run("accept", PROD, "--write-back", code=1).err
    user.run("accept", PROD, "--write-back", "--show-secrets")
    [file] = (user.folder / "hotfixes/prod/web").iterdir()
    assert "dummy-old" not in file.read_text() and file.stat().st_mode & 0o777 == 0o600
    assert (user.folder / "web/all.yaml").read_text() == before
    user.run("apply", PROD, "--keep-drift=false", "--detailed-exitcode")


def test_the_first_apply_brings_crds_and_namespaces_in_one_reviewed_run(user):
    kind, other = CustomKind(), f"{user.namespace}-b"
    user.write("chart/Chart.yaml", {"apiVersion": "v2", "name": "shop", "version": "1.0.0"})
    user.write("chart/crds/kettles.yaml", kind.definition)
    can = '{{ .Capabilities.APIVersions.Has "' + kind.group + '/v1" }}'
    user.write("chart/templates/a.yaml", kind.resource("own"))
    user.write(
        "chart/templates/b.yaml",
        f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: can}}\ndata: {{v: '{can}'}}",
    )
    later = files(user, "later", kind.resource("theirs", {"namespace": other}), options=QUICK)
    define(user, CHART | {"namespace": other}, later)

    plan = user.run("plan", PROD, "-o=report", code=1)
    assert all(items(plan)[name]["unchecked"] for name in ("own", "can", "theirs"))
    user.write("chart/values.yaml", {"a": 1})
    assert (
        "digest is now" in user.run("apply", PROD, "--expect-plan", plan.json["digest"], code=1).err
    )
    assert not user.live(f"namespace/{other}")
    user.run("apply", PROD, "--expect-plan", digest(user))
    assert user.live("cm/can", "-n", other)["data"] == {"v": "true"}
    assert user.live(f"{kind.plural}/theirs", "-n", other)

    kind.definition["spec"]["names"]["shortNames"] = ["ket"]
    user.write("chart/crds/kettles.yaml", kind.definition)
    assert "updateCRDs" in user.run("apply", PROD, "--detailed-exitcode").err
    define(user, CHART | {"namespace": other, "helm": {"chart": "chart", "updateCRDs": True}})
    user.run("apply", PROD)
    user.run("delete", PROD, "--app=shop")
    assert user.live(f"crd/{kind.plural}")["spec"]["names"]["shortNames"] == ["ket"]


def test_a_failure_rolls_that_app_back_and_stops(user_with_kubelet):
    user = user_with_kubelet

    def version(number, image):
        web = files(user, "web", running("web", image), options={"timeout": "60s"})
        define(
            user,
            files(user, "one", config_map("one", v=number)),
            web,
            files(user, "two", config_map("two", v=number)),
        )

    version("1", "1")
    user.run("apply", PROD)
    version("2", "missing")
    assert "not reached: two" in user.run("apply", PROD, "--timeout=4s", code=1).err
    assert [user.live(f"cm/{name}")["data"]["v"] for name in ("one", "two")] == ["2", "1"]
    assert main_container(user.live("deployment/web"))["image"].endswith(":1")


@pytest.mark.parametrize("order", [1, -1])
def test_an_object_moves_between_apps_and_is_not_shared(user, order):
    def define_with(first, second):
        apps = (
            files(user, "one", config_map("a"), *first),
            files(user, "two", config_map("b"), *second),
        )
        define(user, *apps[::order])

    define_with([config_map()], [config_map()])
    assert "both have configmap/settings" in user.run("apply", PROD, code=1).err
    define_with([config_map()], [])
    user.run("apply", PROD)
    before = uid(user.live("cm/settings"))
    define_with([], [config_map()])
    user.run("apply", PROD, "--expect-plan", digest(user))
    user.run("delete", PROD, "--app=one")
    assert uid(user.live("cm/settings")) == before
    user.run("delete", PROD, "--app=two")
    assert not user.live("cm/settings")


def test_nothing_is_written_for_a_renderer_a_server_or_an_environment_that_is_wrong(user):
    first = files(user, "web", config_map())
    for command, flags, cause in [
        (["touch", "ran"], (), "--allow-commands"),
        (["false"], ("--allow-commands",), "exited with 1"),
        (["true"], ("--allow-commands",), "renders no objects"),
    ]:
        define(user, first, {"name": "made", "command": command})
        assert cause in user.run("apply", PROD, *flags, code=1).err
    define(user, first, {"name": "lost", "files": ["nowhere"]})
    assert "lastapplied.yaml:" in user.run("apply", PROD, code=1).err
    define(user, first | {"options": {"cascade": "sideways"}})
    assert "lastapplied.yaml:" in user.run("apply", PROD, code=1).err
    define(user, first, server="https://prod.example.invalid")
    assert "prod.example.invalid" in user.run("apply", PROD, code=1).err
    assert not (user.live("cm/settings") or (user.folder / "ran").exists())

    define(user, first, server=user.lab.url)
    assert "leave -n out" in user.run("apply", PROD, "-n=other", code=1).err
    (user.folder / ".git").mkdir()
    user.shell("sh", "-c", "cd web && kubectl lastapplied apply --env prod")
    user.run("apply", "-f", "web", "-f", "lastapplied.yaml", "--applyset=web", "--prune")
    for verb in (["apply"], ["delete", "--app=web"]):
        assert "environment prod" in user.run(*verb, "--env=staging", code=1).err


def test_helms_release_is_adopted_first_and_a_client_plan_looks_nothing_up(user):
    write_chart(user, "A", more=[workload("other")])
    user.shell("helm", "install", "shop", "chart", "--no-hooks")
    define(user, CHART)
    assert "adopt" in user.run("apply", PROD, code=1).err
    user.run("adopt", PROD, "--app=shop")
    user.run("apply", PROD, "--detailed-exitcode")

    password = user.live("secret/login")["data"]["password"]
    leak = '{{ dig "data" "password" "none" (lookup "v1" "Secret" .Release.Namespace "login") }}'
    user.write(
        "chart/templates/leak.yaml",
        f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: leak}}\ndata:\n  v: {leak}\n",
    )
    assert password in user.run("plan", PROD, "--full", code=1).out
    run = user.run("plan", PROD, "--full", "--dry-run=client", code=1)
    assert password not in run.out and "unchecked" in run.err


def test_an_overlay_that_another_environment_builds_on_gets_a_patch(user):
    user.write("o/prod/kustomization.yaml", {"resources": ["a.yaml"]})
    file = user.write("o/prod/a.yaml", config_map(mode="a"))
    user.write("o/staging/kustomization.yaml", {"resources": ["../prod"]})
    define(user, {"name": "site", "kustomize": "o/{env}"})
    user.run("apply", PROD)
    patch(user, "cm/settings", {"data": {"mode": "hot"}})
    user.run("accept", PROD, "--write-back")
    assert "hot" not in file.read_text() and list((user.folder / "hotfixes/prod/site").iterdir())


def test_a_crd_that_moves_to_crds_stays_and_an_unchecked_digest_covers_the_prune(user):
    old, new, unused = CustomKind(), CustomKind(), CustomKind()
    dependency = {"name": "sub", "version": "1.0.0", "condition": "sub.enabled"}
    head = {"apiVersion": "v2", "version": "1.0.0"}
    user.write("chart/Chart.yaml", head | {"name": "shop", "dependencies": [dependency]})
    user.write("chart/values.yaml", {"sub": {"enabled": False}})
    user.write("chart/charts/sub/Chart.yaml", head | {"name": "sub"})
    user.write("chart/charts/sub/crds/a.yaml", unused.definition)
    user.write("chart/templates/a.yaml", config_map())
    moving = user.write("chart/templates/b.yaml", old.definition)
    dropped = user.write("chart/templates/c.yaml", config_map("dropped"))
    options = QUICK | {"prune-allowlist": "apiextensions.k8s.io/v1/CustomResourceDefinition"}
    define(user, CHART | {"options": options})
    user.run("apply", PROD)
    moving.unlink()
    dropped.unlink()
    user.write("chart/crds/a.yaml", old.definition)
    user.write("chart/crds/b.yaml", new.definition)
    define(user, CHART | {"options": QUICK | {"prune": False}})
    reviewed = digest(user)
    define(user, CHART | {"options": options})
    user.run("apply", PROD, "--expect-plan", reviewed, code=1)
    assert user.live("cm/dropped")
    user.run("apply", PROD)
    assert [bool(user.live(f"crd/{e.plural}")) for e in (old, new, unused)] == [True, True, False]


def test_a_client_plan_gives_a_chart_no_file_from_outside(user, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "private.yaml"
    outside.write_text("mode: dummy-word\n")
    write_chart(user, "A")
    define(user, CHART | {"helm": {"chart": "chart", "values": [str(outside)]}})
    plan = ("plan", PROD, "--full", "--dry-run=client")
    assert "out of the repository" in user.run(*plan, code=2).err
    assert "dummy-word" in user.run(*plan, "--allow-commands", code=1).out
    define(user, CHART)
    (user.folder / "chart/private").symlink_to(outside)
    assert "out of the repository" in user.run(*plan, code=2).err


def test_one_app_alone_does_not_prune_what_has_moved_to_another(user):
    old = files(user, "one", config_map("a"), config_map("moved"), config_map("dropped"))
    define(user, old, files(user, "two", config_map("b")))
    user.run("apply", PROD)
    one = files(user, "one", config_map("a"))
    define(user, one, {"name": "two", "files": ["nowhere"]})
    assert "two may have it now" in user.run("apply", PROD, "--app=one").err
    assert user.live("cm/dropped")
    define(user, one, files(user, "two", config_map("b"), config_map("moved")))
    assert "two has it now" in user.run("apply", PROD, "--app=one").err
    assert user.live("cm/moved") and not user.live("cm/dropped")


def test_a_remote_chart_is_deployed_in_the_version_that_the_file_names(user):
    write_chart(user, "A")
    for version in ("1.0.0", "2.0.0"):
        user.write("chart/values.yaml", {"image": f"shop:{version}", "mode": "usual"})
        user.shell("helm", "package", "chart", f"--version={version}", "--destination=repo")
    user.shell("helm", "repo", "index", "repo")
    handler = partial(SimpleHTTPRequestHandler, directory=user.folder / "repo")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        chart = {"chart": "shop", "repo": f"http://127.0.0.1:{server.server_port}"}
        for version in ("1.0.0", "2.0.0"):
            define(user, CHART | {"helm": chart | {"version": version}})
            user.run("apply", PROD, "--expect-plan", digest(user))
            assert main_container(user.live("deployment/shop"))["image"] == f"shop:{version}"
        server.shutdown()
    assert "helm" in user.run("apply", PROD, code=1).err and user.live("cm/settings")


def test_an_unknown_field_of_a_chart_stops_its_app_before_any_write(user):
    write_chart(user, "A", more=[config_map("odd") | {"dat": {}}])
    define(user, CHART)
    assert 'unknown field "dat"' in user.run("apply", PROD, code=1).err
    assert not user.live("cm/settings")
    user.run("apply", PROD, "--validate=false")
    assert user.live("cm/odd")
