"""Editing a kustomization's own files so that it renders one object differently."""
