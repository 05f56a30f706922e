"""Changing one object that exists."""
