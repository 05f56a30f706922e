"""ApplySet labels."""

PART_OF = "applyset.kubernetes.io/part-of"
ID = "applyset.kubernetes.io/id"
