"""Pure logic, with no I/O. Values are never changed in place, so subtrees can be shared."""
