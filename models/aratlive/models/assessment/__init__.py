"""From a movement and its phases to scores."""
