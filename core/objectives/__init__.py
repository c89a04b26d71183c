"""What is to be predicted, and the losses that say how well."""
