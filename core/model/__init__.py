"""The interface of learners and models, an ensemble's members, and the stored form."""
