"""accept and revert: settling what drift shows."""
