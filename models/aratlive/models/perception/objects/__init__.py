"""Evidence that the test object stayed, moved or was hidden."""
