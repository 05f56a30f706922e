"""The only code that writes to a cluster.

`run.py` takes a plan through its phases, `execution.py` through its operations, and `step.py`
carries out each object's step. `backend.py` decides whether any of that is real.
"""
