"""Exact path-dependent Shapley values of a sum of trees (Lundberg and others, 2020)."""
