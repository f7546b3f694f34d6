"""Training the shipped networks. Needs torch."""
