"""Changing a person's YAML with its layout and comments kept. Sole importer of ruamel.yaml."""
