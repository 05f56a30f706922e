"""A stand-in for scheduler and kubelet. It starts no container, and writes each pod's status.

A word anywhere in an image's name, as in `example.invalid/shop:crash-3`, says what happens:

    missing         ImagePullBackOff
    crash[-N]       CrashLoopBackOff, after exit code N (1)
    completes       ends with exit code 0
    fails[-N]       ends with exit code N (1)
    unschedulable   no node fits
    slow[-N]        as without the word, after N seconds (2)
    never           runs, and never becomes ready
    ready           runs, and is ready

Without one, a pod that is always restarted becomes ready and any other completes. Pods are never
bound to a node, so the server deletes them at once.
"""

import contextlib
import http.client
import json
import re
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor

_WORD = re.compile(r"\b(missing|crash|completes|fails|unschedulable|slow|never|ready)\b(?:-(\d+))?")
NO_NODE = "0/3 nodes are available: 3 Insufficient cpu."


def _now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def _condition(name, is_true, **fields):
    return {"type": name, "status": str(is_true), "lastTransitionTime": _now(), **fields}


def _ended(code):
    reason = "Error" if code else "Completed"
    return {"terminated": {"exitCode": code, "reason": reason, "finishedAt": _now()}}


def _behaviour(container, default):
    match = _WORD.search(container["image"])
    return (match[1], match[2] and int(match[2])) if match else (default, None)


def _container_status(container, word, number):
    image = container["image"]
    status = {"name": container["name"], "image": image, "imageID": "", "restartCount": 0}
    status["ready"] = word == "ready"
    if word == "missing":
        waiting = {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{image}"'}
        return status | {"state": {"waiting": waiting}}
    if word == "crash":
        waiting = {"reason": "CrashLoopBackOff", "message": "back-off 10s restarting container"}
        crashed = {"lastState": _ended(number or 1), "restartCount": 2}
        return status | {"state": {"waiting": waiting}} | crashed
    if word in ("completes", "fails"):
        return status | {"state": _ended(0 if word == "completes" else number or 1)}
    return status | {"state": {"running": {"startedAt": _now()}}}


def _status(pod, behaviours):
    """`behaviours` has a word and its number for each container."""
    words = {word for word, _ in behaviours}
    if "unschedulable" in words:
        unscheduled = _condition("PodScheduled", False, reason="Unschedulable", message=NO_NODE)
        return {"phase": "Pending", "conditions": [unscheduled]}
    if words <= {"completes", "fails"}:
        phase = "Failed" if "fails" in words else "Succeeded"
    else:
        phase = "Pending" if "missing" in words else "Running"
    containers = zip(pod["spec"]["containers"], behaviours, strict=True)
    return {
        "phase": phase,
        "startTime": _now(),
        "conditions": [_condition("PodScheduled", True), _condition("Ready", words == {"ready"})],
        "containerStatuses": [_container_status(each, *how) for each, how in containers],
    }


class Kubelet:
    """A context manager, for the pods of one namespace or of all.

    `run(pod)` takes the place of the image's name for pods that are meant to end, such as a Job's.
    It is called once for each, on a thread of its own, and returns the exit code. What it raises
    fails the pod, and is raised again on leaving.
    """

    def __init__(self, lab, namespace=None, run=None, watch_seconds=600):
        self._lab = lab
        self._watch_seconds = watch_seconds
        self._path = f"/api/v1/namespaces/{namespace}/pods" if namespace else "/api/v1/pods"
        self._run = run
        self._tls = ssl.create_default_context(cafile=lab.certificate)
        self._stopping = threading.Event()
        self._reopening = threading.Lock()
        self._seen = set()
        self._work = []

    def __enter__(self):
        events = self._open_watch()
        assert events.status == 200, events.read()
        self._workers = ThreadPoolExecutor(64)
        self._reader = threading.Thread(target=self._follow, args=(events,), daemon=True)
        self._reader.start()
        return self

    def __exit__(self, *_):
        with self._reopening:
            self._stopping.set()
            with contextlib.suppress(OSError, TypeError):
                socket.socket.shutdown(self._watch.sock, socket.SHUT_RDWR)
        self._reader.join()
        self._watch.close()
        self._workers.shutdown()
        for work in self._work:
            work.result()

    def _send(self, method, path, body=None):
        connection = http.client.HTTPSConnection("127.0.0.1", self._lab.port, context=self._tls)
        headers = {
            "Authorization": f"Bearer {self._lab.tokens['admin']}",
            "Content-Type": "application/merge-patch+json",
        }
        connection.request(method, path, body and json.dumps(body), headers)
        return connection, connection.getresponse()

    def _open_watch(self):
        """Starts with the pods that exist. Without a version it would fail if the cache lags."""
        query = f"watch=1&resourceVersion=0&timeoutSeconds={self._watch_seconds}"
        self._watch, events = self._send("GET", f"{self._path}?{query}")
        return events

    def _follow(self, events):
        """Reads one watch after another, since the server ends each after a while."""
        while True:
            with contextlib.suppress(OSError, ValueError, http.client.HTTPException):
                for line in events:
                    self._notice(json.loads(line).get("object", {}))
            self._stopping.wait(0.1)
            with self._reopening, contextlib.suppress(OSError, http.client.HTTPException):
                if self._stopping.is_set():
                    return
                self._watch.close()
                events = self._open_watch()

    def _notice(self, pod):
        # A status has conditions once a kubelet, perhaps an earlier one, has written it.
        is_new = pod.get("kind") == "Pod" and not pod["status"].get("conditions")
        if is_new and pod["metadata"]["uid"] not in self._seen:
            self._seen.add(pod["metadata"]["uid"])
            self._work.append(self._workers.submit(self._start, pod))

    def _start(self, pod):
        containers = pod["spec"]["containers"]
        is_meant_to_end = pod["spec"]["restartPolicy"] != "Always"
        if self._run and is_meant_to_end:
            self._write(pod, [("ready", None)] * len(containers))
            code = 1
            try:
                code = self._run(pod)
            finally:
                self._write(pod, [("fails" if code else "completes", code)] * len(containers))
            return
        default = "completes" if is_meant_to_end else "ready"
        behaviours = [_behaviour(each, default) for each in containers]
        delay = max((number or 2 for word, number in behaviours if word == "slow"), default=0)
        if not self._stopping.wait(delay):
            self._write(pod, [(default, None) if how[0] == "slow" else how for how in behaviours])

    def _write(self, pod, behaviours):
        metadata = pod["metadata"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}/status"
        # The uid keeps the status from a later pod of the same name.
        patch = {"metadata": {"uid": metadata["uid"]}, "status": _status(pod, behaviours)}
        connection, response = self._send("PATCH", path, patch)
        with contextlib.closing(connection):
            answer = response.read()
        is_gone = response.status in (404, 409) or b"metadata.uid" in answer
        assert response.status == 200 or is_gone, answer
