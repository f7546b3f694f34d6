"""Measures a server from outside, with rooms that send on their cameras' schedule."""
