"""Alembic's scripts. `database.py` runs them when a database is opened."""
