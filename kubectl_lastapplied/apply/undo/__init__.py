"""Taking a run back from its journal, by hand or as a rollback."""
