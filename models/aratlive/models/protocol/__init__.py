"""The test itself: its items, phases and scoring rules."""
