"""Single learners: tree, linear, logistic and support vector machine."""
