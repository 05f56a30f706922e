"""python -m dev.release archive | name | manifest"""

import argparse
from pathlib import Path

from dev.release import archive, manifest

parser = argparse.ArgumentParser("python -m dev.release")
parser.add_argument("product", choices=["archive", "name", "manifest"])
parser.add_argument("--dist", type=Path, default="dist", help="the folder of the archives")
parser.add_argument("--download-url", help="where they will be served; by default, that folder")
parser.add_argument("--homepage", help="the project's page")
given = parser.parse_args()

if given.product == "archive":
    print(archive.build(given.dist))
elif given.product == "name":
    print(archive.path_in(given.dist))
else:
    print(manifest.write(given.dist, given.download_url, given.homepage))
