"""Takes the GPU figures, in a checkout or from an archive on a host with no network. See docs/gpu.md."""
