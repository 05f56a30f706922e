"""The only code that writes to a cluster.

A planner in `planners/` reads the cluster and returns a `RunPlan`. `run.py` takes that through
its phases, `execution.py` through its stages, and `step.py` carries out each object's step.
"""
