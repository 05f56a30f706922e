"""ApplySet labels."""

from kubectl_lastapplied.core.model.values import Object, dig

PART_OF = "applyset.kubernetes.io/part-of"
ID = "applyset.kubernetes.io/id"
HISTORY_OF = "kubectl-lastapplied/history-of"


def is_history(obj: Object) -> bool:
    """Whether the object holds part of a revision. No command shows such an object."""
    return dig(obj, "metadata", "labels", HISTORY_OF) is not None
