"""Simulated patients, as the detectors would report them."""
