"""What is computed, from pixels to scores."""
