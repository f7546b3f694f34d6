"""Scoring rendered trials through a real server, and comparing the results with their truth."""
