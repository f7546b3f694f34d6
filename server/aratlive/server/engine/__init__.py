"""Runs the trials' stages in shared batches."""
