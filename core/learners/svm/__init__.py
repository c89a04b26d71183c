"""The kernel support vector machine."""

from core.learners.svm.learner import MAX_CLASSES, MAX_ROWS, Svm

__all__ = ["MAX_CLASSES", "MAX_ROWS", "Svm"]
