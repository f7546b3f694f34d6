"""Many trials at once: evaluation, a site's training and the load generator."""
