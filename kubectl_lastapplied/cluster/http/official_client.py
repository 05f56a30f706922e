"""The two classes we use of the official client, without importing the rest of it.

Its packages' `__init__` modules load OAuth, WebSocket and pydantic code that these two never
touch, which would double the time of a run on one object. So the packages are registered without
running those. pyproject.toml holds the client to one major version, and every cluster test goes
through here.
"""

import importlib.util
import sys

for _name in ("kubernetes", "kubernetes.client", "kubernetes.utils"):
    if _name not in sys.modules and (_spec := importlib.util.find_spec(_name)):
        sys.modules[_name] = importlib.util.module_from_spec(_spec)

from kubernetes.client.configuration import Configuration  # noqa: E402
from kubernetes.client.rest import RESTClientObject  # noqa: E402

__all__ = ["Configuration", "RESTClientObject"]
