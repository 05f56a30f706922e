"""Manifest text: reading it as kubectl does, writing it, and changing it in place."""
