"""The `aratlive` command."""
