"""What the other tests rely on: the kubelet stand-in, Helm, and a fork that is like a process."""

from dev.lab.kubelet import Kubelet
from tests.support.objects import config_map
from tests.support.running import running
from tests.support.user import eventually


def test_the_kubelet_starts_pods_after_the_server_has_ended_its_watch(user_with_controllers):
    user = user_with_controllers
    with Kubelet(user.lab, user.namespace, watch_seconds=1):
        # This watch began later than the kubelet's, so that one has ended too.
        user.lab.request(
            "GET", f"/api/v1/namespaces/{user.namespace}/pods?watch=1&timeoutSeconds=2"
        )
        user.apply(running("web"))
        assert eventually(lambda: user.live("deployment/web")["status"].get("readyReplicas")) == 1


def test_the_lab_has_helm_4(user):
    assert user.shell("helm", "version", "--short").out.startswith("v4.")


def test_a_fork_answers_as_the_executable_does(user):
    user.apply(config_map(city="Zürich"))
    commands = [("view", "cm/settings"), ("view", "cm/absent"), ("diff", "-f-"), ("--version",)]
    text = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {city: Genève}}"
    answers = []
    for user.forks in (True, False):
        answers.append([user.run(*each, stdin=text, code=None) for each in commands])
    assert answers[0] == answers[1]
    assert [each.code for each in answers[0]] == [0, 1, 1, 0]
