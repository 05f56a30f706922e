"""For each writing command: reading the cluster, and giving what was read to `core/plan/`."""
