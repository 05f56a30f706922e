"""Starting the plugin by forking a process that has already done its imports.

Imports are most of a short run. The process that is forked has done nothing else, so each child
calls the real entry point as a new process would, and shares no state with another run.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

PLUGIN = "kubectl-lastapplied"


@functools.cache
def _server():
    """Starts the process to fork, and returns the socket on which it takes requests."""
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", __file__, str(theirs.fileno())]
        process = subprocess.Popen(
            command, pass_fds=[theirs.fileno()], env={"LANG": "C.UTF-8"}, stdin=subprocess.DEVNULL
        )
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def run_forked(arguments, env, folder, data, timeout):
    """Runs the plugin with `data` as its input, and returns its exit code, output and errors."""
    (ours, theirs), (stdin, stdout, stderr) = socket.socketpair(), (os.pipe() for _ in range(3))
    given = [theirs.detach(), stdin[0], stdout[1], stderr[1]]
    socket.send_fds(_server(), [b"."], given)
    for each in given:
        os.close(each)
    ours.settimeout(timeout)
    with ours, ours.makefile("rw") as channel, ThreadPoolExecutor(3) as threads:
        print(json.dumps([arguments, env, str(folder)]), file=channel, flush=True)
        threads.submit(_write_all, stdin[1], data)
        out, err = (threads.submit(_read_all, each[0]) for each in (stdout, stderr))
        pid = int(channel.readline())
        try:
            return int(channel.readline()), out.result(), err.result()
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            raise


def _write_all(descriptor, data):
    with contextlib.suppress(BrokenPipeError), os.fdopen(descriptor, "wb") as pipe:
        pipe.write(data)


def _read_all(descriptor):
    with os.fdopen(descriptor, "rb") as pipe:
        return pipe.read()


def _serve(requests):
    """Forks a child for each request, and answers with its exit code when it has ended."""
    package = importlib.import_module("kubectl_lastapplied")
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
    gc.freeze()
    channels = {}

    def report_exits(*_):
        for pid in list(channels):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                with contextlib.suppress(OSError), channels.pop(pid) as channel:
                    channel.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))

    signal.signal(signal.SIGCHLD, report_exits)
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        channel, streams = socket.socket(fileno=descriptors[0]), descriptors[1:]
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        if (pid := os.fork()) == 0:
            try:
                _become_plugin(channel, streams, [requests, *channels.values()])
            finally:
                os._exit(70)
        channels[pid] = channel
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        for each in streams:
            os.close(each)


def _become_plugin(channel, streams, others):
    with channel.makefile("rw") as text:
        arguments, env, folder = json.loads(text.readline())
        print(os.getpid(), file=text, flush=True)
    for each in (channel, *others):
        each.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    # The old objects may have been set up for a terminal.
    sys.stdin = open(0, errors="surrogateescape", closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", errors="surrogateescape", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv = [PLUGIN, *arguments]
    sys.modules["kubectl_lastapplied.__main__"].main()


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
