"""Array operations on the per-frame path. Each has a plain version here, and a Triton one in `fused`."""
