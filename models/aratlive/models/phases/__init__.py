"""Cutting a movement into phases while it happens."""
