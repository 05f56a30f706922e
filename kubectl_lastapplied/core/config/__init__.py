"""Configurations: manifests, the last-applied annotation, its comments, Secrets."""
