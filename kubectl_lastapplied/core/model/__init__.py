"""Values, paths, schemas and errors: the words that the rest of core is written in."""
