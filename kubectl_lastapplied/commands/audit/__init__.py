"""audit: a source gives objects, each is inspected, and what can be is fixed."""
