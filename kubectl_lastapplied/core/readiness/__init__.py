"""Whether an object runs, and if not, why."""
