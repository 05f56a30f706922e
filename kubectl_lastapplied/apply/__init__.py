"""Making the cluster match files: plans, the write ladder, the phases of a run."""
