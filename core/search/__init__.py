"""Tuning any learner's options by cross-validation."""
