"""The bundle's first code: gives child programs the user's environment, then runs the plugin."""

import os
import re
import sys

from kubectl_lastapplied.__main__ import main

# The loader has read its path by now, so the bundle's own libraries are still found.
if sys.platform == "linux":
    os.environ.pop("LD_LIBRARY_PATH", None)
    if "LD_LIBRARY_PATH_ORIG" in os.environ:
        os.environ["LD_LIBRARY_PATH"] = os.environ.pop("LD_LIBRARY_PATH_ORIG")
for name in [name for name in os.environ if name.startswith("_PYI_")]:
    del os.environ[name]

# multiprocessing starts this program in the place of Python: as its tracker, or as a worker.
# PyInstaller's hook for that would load the package on every start.
if tracker := re.fullmatch(
    r"from multiprocessing\.resource_tracker import main;main\((\d+)\)", sys.argv[-1]
):
    from multiprocessing import resource_tracker

    resource_tracker.main(int(tracker[1]))
    os._exit(0)  # It has closed stdout, which PyInstaller's loader would flush.
elif sys.argv[1:2] == ["--multiprocessing-fork"]:
    from multiprocessing import spawn

    spawn.freeze_support()
else:
    main()
