"""accept and revert: resolving what drift shows."""
