"""What the service does, as plain functions that know nothing of HTTP."""
