"""Edits of a last-applied configuration: the editor's buffer, rebasing, forgetting."""
