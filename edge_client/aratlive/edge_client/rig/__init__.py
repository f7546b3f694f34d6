"""Setting up a room: its cameras, their calibration, and a check of the whole."""
