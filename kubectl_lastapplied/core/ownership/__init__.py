"""managedFields: who owns a field, and handing fields over."""
