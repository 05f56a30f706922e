# PyInstaller runs this. One folder, since a single file would unpack itself on every start.
from pathlib import Path

from release import contents, licences
from release.archive import ROOT

found = Analysis(["entry.py"], pathex=[str(ROOT)], excludes=contents.excluded_modules())
libraries = [each for each in found.binaries if not contents.is_left_to_system(each[0])]
program = EXE(PYZ(found.pure), found.scripts, name="kubectl-lastapplied", exclude_binaries=True)
bundle = COLLECT(program, libraries, found.datas, name="bundle")

entries = [*found.scripts, *found.pure, *libraries, *found.datas]
# A namespace package has "-" for its file.
sources = [Path(source) for _, source, kind in entries if kind != "SYMLINK" and source != "-"]
licences.copy(sources, Path(bundle.name))
