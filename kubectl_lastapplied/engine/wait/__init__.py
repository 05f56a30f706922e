"""--wait: until objects are ready, or gone."""
