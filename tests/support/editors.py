"""A scripted editor, for tests of `edit`."""

import json
import re
import shlex
from pathlib import Path

COMMENTS = "kubectl-lastapplied/comments"


def sed(*scripts):
    return shlex.join(["sed", "-i", *(word for each in scripts for word in ("-e", each))]) + ' "$1"'


class Editor:
    """Runs one shell command each time it is opened on "$1", and then saves with no change."""

    def __init__(self, user, *rounds):
        self._user = user
        self._folder = user.folder / f"editor-{len(list(user.folder.glob('editor-*')))}"
        cases = "".join(f"{number}) {command}\n;;\n" for number, command in enumerate(rounds))
        self.path = user.script(
            f"{self._folder.name}/run",
            f'n=$(ls "{self._folder}" | grep -c seen)\n[ $n -lt 9 ] || exit 9\n'
            f'cp -p "$1" "{self._folder}/seen$n"\ncase $n in\n{cases}esac',
        )

    def edit(self, *arguments, **options):
        return self._user.run("edit", *arguments, env={"KUBE_EDITOR": self.path}, **options)

    @property
    def copies(self):
        return sorted(self._folder.glob("seen*"))

    @property
    def seen(self):
        """The buffer, each time it was opened."""
        return [path.read_text() for path in self.copies]

    @property
    def body(self):
        return re.sub(r"(?m)^#\|.*\n", "", self.seen[0])


def leftovers(user):
    return sorted(user.folder.glob("kubectl-lastapplied-*"))


def kept_text(run):
    return Path(re.search(r"your edit is kept in (\S+)", run.err)[1]).read_text()


def stored_comments(user, name):
    text = user.live(name)["metadata"]["annotations"].get(COMMENTS)
    return text and json.loads(text)["comments"]
