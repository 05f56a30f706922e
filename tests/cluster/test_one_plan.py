"""What `plan` and `diff --three-way` show is the run that `apply` makes."""

from tests.support.objects import config_map
from tests.support.rollbacks import SET
from tests.support.running import running
from tests.support.writes import items


def test_the_three_way_diff_takes_the_set(user):
    objects = [config_map(a="1"), running("web")]
    user.apply(objects, *SET)
    assert not user.run("diff", "--three-way", "-f", user.file(objects), "--applyset=shop").out
    file = user.file([config_map(a="2"), running("web")])
    found = items(user.run("diff", "--three-way", "-f", file, SET[0], "-o=report", code=1))
    planned = items(user.run("plan", "-f", file, *SET, "-o=report", code=1))
    assert [found[name]["result"] for name in ("settings", "web")] == ["differs", "unchanged"]
    assert found["settings"]["fields"] == planned["settings"]["fields"]


def test_the_digest_differs_with_server_side_and_not_between_the_dry_runs(user):
    user.apply([config_map(a="1"), config_map("old"), running("web")], *SET)
    plan = ("plan", "-f", user.file([config_map(a="2"), running("web"), running("new")]), *SET)
    client, server = (
        {
            user.run(*plan, *flags, f"--dry-run={mode}", "-o=report", code=1).json["digest"]
            for mode in ("client", "server")
        }
        for flags in ([], ["--server-side"])
    )
    assert len(client) == len(server) == 1 and client != server


def test_a_remark_on_many_objects_is_printed_once_and_reported_on_each(user):
    marked = {"annotations": {"helm.sh/resource-policy": "keep"}}
    user.apply([config_map(f"old-{number}", marked) for number in range(7)], *SET)
    run = user.apply(config_map(), *SET)
    (line,) = (each for each in run.err.splitlines() if "resource-policy" in each)
    assert "7 objects" in line
    found = items(user.apply(config_map(), *SET, "-o=report"))
    assert all("resource-policy" in found[f"old-{number}"]["notes"][0] for number in range(7))
