"""Differences: exact, against the live object, as drift, and three-way."""
