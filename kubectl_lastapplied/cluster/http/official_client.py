"""The two classes we use of the official client. The rest of it loads on first use.

Its packages' `__init__` modules load OAuth, WebSocket and pydantic code that these two never
touch, which would double the time of a run on one object.
"""

import importlib.util
import sys


def _import_lazily(name: str) -> None:
    """Imports a package, but runs its `__init__` only when asked for a name that it lacks.

    importlib's LazyLoader would run it as soon as a submodule is imported.
    """
    spec = None if name in sys.modules else importlib.util.find_spec(name)
    if spec is None or (loader := spec.loader) is None:
        return
    package = sys.modules[name] = importlib.util.module_from_spec(spec)

    def initialise(attribute: str) -> object:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = initialise
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, package)


for _name in ("kubernetes", "kubernetes.client", "kubernetes.utils"):
    _import_lazily(_name)

from kubernetes.client.configuration import Configuration  # noqa: E402
from kubernetes.client.rest import RESTClientObject  # noqa: E402

__all__ = ["Configuration", "RESTClientObject"]
