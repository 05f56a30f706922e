"""The audit's checks and findings."""
