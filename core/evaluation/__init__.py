"""Fitting a learner, and measuring it on rows that it did not see."""
