"""From each view's observations to one movement, in metres, at a steady rate."""
