"""--force: deleting an object and creating it again, without losing it."""
