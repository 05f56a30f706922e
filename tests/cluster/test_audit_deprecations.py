"""deprecated-api, for Kubernetes' own kinds and for a CRD's."""

from tests.support.auditing import aging_kind, in_version
from tests.support.by_hand import audit, create, with_annotation
from tests.support.objects import workload


def test_a_removal_is_an_error_only_from_its_release_on(user):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "sweep"}]}
    spec = {"schedule": "0 3 * * *", "jobTemplate": {"spec": {"template": {"spec": pod}}}}
    job = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "sweep"}, "spec": spec}
    moved = {**workload(), "apiVersion": "extensions/v1beta1"}
    create(
        user, with_annotation(job, in_version(job, "v1beta1")), with_annotation(workload(), moved)
    )

    def severities(*flags, code):
        report = audit(user, "cronjobs,deployments", "--check=deprecated-api", *flags, code=code)
        return [each["severity"] for each in report["findings"]], report

    assert severities(code=0)[0] == ["info", "info"]
    assert severities("--target-version=1.24", code=1)[0] == ["info", "error"]
    levels, report = severities("--target-version=v1.25.4", code=1)
    assert levels == ["error", "error"] and "notes" not in report
    assert [each["message"].partition(": ")[2] for each in report["findings"]] == [
        "batch/v1beta1 is removed in 1.25; use batch/v1",
        "extensions/v1beta1 is removed in 1.16; use apps/v1",
    ]
    assert "newer than the table" in severities("--target-version=1.99", code=1)[1]["notes"][0]


def test_a_crds_deprecated_version_is_found_with_no_right_to_crds(user):
    kind = aging_kind(user)
    user.apply([kind.resource("current"), in_version(kind.resource("annotated"), "v1beta1")])
    managed = in_version(kind.resource("managed", spouts=[{"name": "a"}]), "v1alpha1")
    user.apply(managed, "--server-side", "--field-manager=helm")
    user.grant("list", kind.plural)
    flags = ("--check=deprecated-api", "--target-version=1.34", "--context=viewer")
    report = audit(user, kind.plural, *flags, "--warnings-as-errors", code=0)
    assert {each["name"]: each["message"] for each in report["findings"]} == {
        "annotated": f"the annotation uses a deprecated API: {kind.group}/v1beta1 Kettle is "
        f"deprecated; use {kind.group}/v1 Kettle",
        "managed": 'server-side manager helm uses a deprecated API: move to "v1" by June',
    }
    named = audit(user, f"{kind.plural}/managed", "--check=deprecated-api", code=0)
    assert [each["id"] for each in named["findings"]] == [report["findings"][1]["id"]]
