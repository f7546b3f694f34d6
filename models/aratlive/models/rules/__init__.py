"""The protocol's predicates, over the state."""
