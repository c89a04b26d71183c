"""Reports that explain a fitted model and its data."""
