"""Triton kernels. They need torch, and a GPU or TRITON_INTERPRET=1."""
