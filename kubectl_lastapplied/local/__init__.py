"""This machine: manifest sources, editor, diff viewer, backups, cache."""
