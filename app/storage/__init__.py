"""The one store: SQL tables, and large values in checksummed chunks."""
