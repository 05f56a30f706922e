"""Taking a run back: what it wrote to an object, and the object without that."""
