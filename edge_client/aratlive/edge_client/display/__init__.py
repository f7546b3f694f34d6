"""Showing a trial to a person."""
