"""Alembic migrations. The service applies them when it starts."""
