"""Features derived from dates and text. They are fitted on a learner's own rows, like any model."""
