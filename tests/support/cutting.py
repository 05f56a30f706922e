"""Cutting a run short at one of its writes."""

import threading

from tests.support.proxy import Proxy


def cut_short(user, position, fault, *arguments, proxy=None, lands=True):
    """Runs the plugin, and has its write number `position` meet the fault. False if it had fewer.

    `fault` is a signal, or None for a connection that drops on every attempt at that write. The
    write reaches the server first, unless not `lands`.
    """
    if proxy is None:
        with Proxy(user.lab) as own:
            return cut_short(user, position, fault, *arguments, proxy=own, lands=lands)
    writes, struck, started = [], [], threading.Event()

    def strike(exchange):
        if not exchange.is_write:
            return
        request = (exchange.command, exchange.path, exchange.body)
        if fault is None and request in struck:
            exchange.drop()
            return
        writes.append(request)
        if len(writes) == position + 1:
            struck.append(request)
            answer = exchange.upstream() if lands else None
            started.wait()
            if fault:
                process.send_signal(fault)
            exchange.answer(*answer) if answer and fault else exchange.drop()

    proxy.rule = strike
    command = ("kubectl-lastapplied", *arguments, "--concurrency=1", "--server", proxy.url)
    with user.start(*command) as process:
        started.set()
        err = process.communicate(timeout=300)[1].decode()
    proxy.rule = None
    assert "Traceback" not in err and "internal error" not in err, err
    return bool(struck)
