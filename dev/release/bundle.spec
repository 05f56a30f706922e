# PyInstaller runs this. One folder, since a single file would unpack itself on every start.
from pathlib import Path

import PyInstaller

from dev.release import contents
from dev.release import licences
from dev.release.archive import ROOT

found = Analysis(
    ["entry.py"],
    pathex=[str(ROOT)],
    datas=contents.data_files(),
    hiddenimports=contents.verb_modules(),
    excludes=contents.excluded_modules(),
)
libraries = [each for each in found.binaries if not contents.is_left_to_system(each[0])]
# PyInstaller's start-up hooks import and patch modules for features that we do not use.
scripts = [each for each in found.scripts if not each[0].startswith("pyi_rth_")]
program = EXE(PYZ(found.pure), scripts, name="kubectl-lastapplied", exclude_binaries=True)
bundle = COLLECT(program, libraries, found.datas, name="bundle")

entries = [*scripts, *found.pure, *libraries, *found.datas]
# A namespace package has "-" for its file.
sources = [Path(source) for _, source, kind in entries if kind != "SYMLINK" and source != "-"]
# This file stands for PyInstaller's loader, which is part of the executable.
licences.copy([*sources, Path(PyInstaller.__file__)], Path(bundle.name))
