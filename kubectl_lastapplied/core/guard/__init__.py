"""The guard, which every update, replace and delete has to pass."""
