"""Binning, growing and traversing trees: the compiled kernels."""
