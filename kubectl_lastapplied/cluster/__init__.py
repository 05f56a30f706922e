"""Talking to one API server: kubeconfig, requests, discovery, schemas, objects."""
