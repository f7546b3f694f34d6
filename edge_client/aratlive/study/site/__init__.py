"""A site's own ratings: reading them, and training on them."""
