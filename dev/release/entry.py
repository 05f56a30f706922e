"""The bundle's first code: gives child programs the user's environment, then runs the plugin."""

import os
import sys

from kubectl_lastapplied.__main__ import main

# The loader has read its path by now, so the bundle's own libraries are still found.
if sys.platform == "linux":
    os.environ.pop("LD_LIBRARY_PATH", None)
    if "LD_LIBRARY_PATH_ORIG" in os.environ:
        os.environ["LD_LIBRARY_PATH"] = os.environ.pop("LD_LIBRARY_PATH_ORIG")
for name in [name for name in os.environ if name.startswith("_PYI_")]:
    del os.environ[name]

main()
