"""Array operations on the per-frame path."""
