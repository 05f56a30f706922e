"""The one place where an error becomes a message and an exit code."""

import contextlib
import gc
import os
import signal
import sys
from typing import NoReturn

from kubectl_lastapplied.cli import exit_codes


def main() -> NoReturn:
    # Nearly all we allocate is acyclic JSON, which the collector would only walk again and again.
    gc.set_threshold(200_000, 20, 20)
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As it is under nohup.
        signal.signal(signal.SIGHUP, _interrupt)
    sys.unraisablehook = _interrupt_again
    arguments = sys.argv[1:]
    try:
        code = _run(arguments)
    except KeyboardInterrupt:
        code = exit_codes.INTERRUPTED
    except BaseException as error:
        # Python's own exit code, 1, would tell a script that `diff` found differences.
        code = exit_codes.for_failure(arguments)
        with contextlib.suppress(OSError):
            os.write(2, f"error: internal error: {type(error).__name__}\n".encode())
    # Nothing is left to clean up, and a request that hangs on another thread must not hold us.
    os._exit(code)


def _interrupt(*_: object) -> NoReturn:
    """Acts as Ctrl-C. A terminal or systemd adds a SIGHUP, which must not stop a restore."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    raise KeyboardInterrupt


def _interrupt_again(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops an interrupt that lands in a callback, such as the one that ends an import."""
    from threading import Timer

    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        Timer(0.02, os.kill, (os.getpid(), signal.SIGTERM)).start()
    else:
        sys.__unraisablehook__(unraisable)


def _run(arguments: list[str]) -> int:
    from kubectl_lastapplied.cli.app import dispatch
    from kubectl_lastapplied.cli.invocation import Invocation
    from kubectl_lastapplied.core.model.errors import Failure, as_failure

    invocation = Invocation()
    failure_code = code = exit_codes.for_failure(arguments)
    failure: Failure | None = None
    try:
        result = dispatch(arguments, invocation)
        invocation.finish(None)
        code = result
    except KeyboardInterrupt as error:
        failure, code = as_failure(error), exit_codes.INTERRUPTED
    except BrokenPipeError:
        pass
    except Exception as error:
        failure = as_failure(error)
    if failure:
        invocation.console.failure(failure)
        invocation.finish(failure)
    invocation.console.clear_progress()
    return failure_code if invocation.console.lost_output and not failure else code


if __name__ == "__main__":
    main()
