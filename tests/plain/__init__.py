"""The compiled stages in plain NumPy, to which tests hold them."""
