"""--prune: finding what the input no longer has, by labels or by ApplySet, and deleting it."""
