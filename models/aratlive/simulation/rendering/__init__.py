"""Three-view recordings of the virtual patient."""
