"""A virtual patient: a rigged body that performs the 19 items, and the truth of what it did."""
