"""The xAARA model family as it is served: tokens, learned experts and their composition."""
