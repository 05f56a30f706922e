"""export: from live objects to manifests."""
