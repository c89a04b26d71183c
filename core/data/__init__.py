"""Rows as the learners see them, and the ways to split and draw them."""
