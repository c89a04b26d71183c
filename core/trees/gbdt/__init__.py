"""Leaf-wise trees fitted to a loss's gradients and Hessians, for gradient boosting."""
