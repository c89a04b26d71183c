"""AdaBoost: SAMME for classes (Zhu and others, 2009), and R2 for numbers (Drucker, 1997)."""

from core.ensembles.adaboost.learner import AdaBoost

__all__ = ["AdaBoost"]
