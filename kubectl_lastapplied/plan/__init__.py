"""Reading the cluster, and returning the plan of a run.

`model.py` says what a plan is. Each command has a planner here, which gives every object a goal
(`goal.py`). The pure parts are in `core/plan/`, and `facts.py` looks up what the guard goes by.
"""
