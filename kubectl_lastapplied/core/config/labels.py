"""The labels of an ApplySet, and of the objects that the plugin keeps for itself."""

from kubectl_lastapplied.core.model.values import Object, as_map, dig

PART_OF = "applyset.kubernetes.io/part-of"
ID = "applyset.kubernetes.io/id"


KEPT_BY_DELETE = "kubectl-lastapplied/kept-by-delete"
"""An annotation, whose value is its format's version."""
HISTORY_OF = "kubectl-lastapplied/history-of"
HELM_RECORD_OF = "kubectl-lastapplied/helm-record-of"
UNFINISHED_INSTALL = "kubectl-lastapplied/unfinished-install"


def is_bookkeeping(obj: Object) -> bool:
    """Whether the plugin keeps it for itself. No command shows such an object."""
    labels = as_map(dig(obj, "metadata", "labels"))
    return HISTORY_OF in labels or UNFINISHED_INSTALL in labels or HELM_RECORD_OF in labels


def is_install_record(obj: Object | None) -> bool:
    return dig(obj, "metadata", "labels", UNFINISHED_INSTALL) is not None
