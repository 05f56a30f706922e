"""Builds the self-contained archive and its krew manifest."""
