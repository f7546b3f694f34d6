"""Random visits, played against a model of the paper form."""
