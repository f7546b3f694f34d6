"""Scores third-party footage of real people, none of them a patient or performing an ARAT."""
